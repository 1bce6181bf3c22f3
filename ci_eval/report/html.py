"""The report as one HTML file that works offline. The page's script builds it from the data, as text only."""

import base64
import hashlib
import re
from pathlib import Path

import msgspec

from ci_eval.model.results import Report
from ci_eval.report import digest

_ASSETS = Path(__file__).with_name("page")


def render(report: Report) -> str:
    scores = [
        [s.title, s.severity, f"{s.passed:,} of {s.total:,}", digest.score_text(s)] for s in digest.scores(report)
    ]
    data = {
        "report": report,
        "headline": digest.headline(report),
        "trend": digest.trend(report),
        "notes": digest.notes(report),
        "edits": digest.suite_edits(report),
        "scores": scores,
        "costs": digest.costs(report),
        "command": digest.rerun_command(report),
    }
    script = (_ASSETS / "page.js").read_text(encoding="utf-8")
    parts = {
        "style": (_ASSETS / "page.css").read_text(encoding="utf-8"),
        "script": script,
        "hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        # With no "<" left, nothing in the data can end its element.
        "data": msgspec.json.encode(data).decode().replace("<", "\\u003c").replace("##", "#\\u0023"),
    }
    return re.sub(
        r"\{\{ (\w+) \}\}", lambda match: parts[match[1]], (_ASSETS / "page.html").read_text(encoding="utf-8")
    )
