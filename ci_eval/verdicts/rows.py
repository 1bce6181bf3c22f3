"""`row_pass_rate`: the share of a dataset's rows that must pass."""

from typing import TypeVar

from ci_eval.model.results import BLOCKING
from ci_eval.verdicts import rates, rules
from ci_eval.verdicts.progress import CaseProgress, Rows
from ci_eval.verdicts.rules import Ruling

S = TypeVar("S", bound=CaseProgress)


def apply_shares(rulings: dict[S, Ruling]) -> None:
    datasets: dict[Rows, list[S]] = {}
    for case in rulings:
        if case.rows:
            datasets.setdefault(case.rows, []).append(case)
    for rows, cases in datasets.items():
        missed = [case for case in cases if not case.passes or rulings[case][0] in BLOCKING]
        passed, needed = len(cases) - len(missed), rates.needed(rows.pass_rate, len(cases))
        share = f"{passed:,} of {len(cases):,} rows passed where {needed:,} must"
        for case in missed:
            verdict, reason = rulings[case]
            if passed < needed:
                rulings[case] = verdict if verdict in BLOCKING else "failed", f"{reason}, and {share}"
            elif verdict in BLOCKING and is_excusable(case):
                rulings[case] = "warned", f"{reason}, and {share}"


def is_excusable(case: CaseProgress) -> bool:
    """A row that blocks against the baseline has broken."""
    is_broken = case.is_compared and case.before is not None and case.before.passes > 0
    return not is_broken and not case.lost and not any(map(rules.is_intolerable, case.trials))
