"""A request as matching sees it: what must be the same, and the values that may differ."""

import json
import os
import re
from collections.abc import Mapping
from functools import cached_property
from hashlib import blake2b
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from ci_eval.model.answers import KEY_VERSION, Answer
from ci_eval.reuse import coding_agents, times, values
from ci_eval.reuse.rules import MatchRules
from ci_eval.reuse.values import Finder, Span, Value, digest, mark
from ci_eval.text import attachments, jsontext, masking

if TYPE_CHECKING:
    from ci_eval.evidence.exchange import Exchange

# These say who asks, or how the bytes travel. Any other header may change the answer, so it must match.
_UNSEEN_HEADER = (
    r"host|connection|keep-alive|content-(length|encoding)|transfer-encoding|accept-(encoding|language)|user-agent|date"
    r"|cookie|sec-.*|x-stainless-.*|x-goog-api-client|traceparent|tracestate|baggage|sentry-trace|x-server-timeout"
    r"|.*(request|session|trace|correlation|installation|privileged-user)[-_]?id|x-b3-.*|x-datadog-.*|langsmith-trace"
    r"|(x-)?idempotency-key|x-session-affinity|x-codex-turn-metadata"
)
_UNSEEN_FIELD = r"user|(client_)?metadata|prompt_cache_key|safety_identifier|(\w+_)?(session|trace)_id"
_CREDENTIAL = r"(^|[-_])((api)?key|token|secret|password|auth|authorization)$"
_TIMEOUTS = "x-stainless-timeout", "x-stainless-read-timeout", "x-server-timeout"
_SHORTEST_PATH = 5


def finder_for(rules: MatchRules, session_id: str = "", folder: str | None = None) -> Finder:
    own = {"session": session_id, "session in hex": session_id.replace("-", "")}
    # A coding agent names a folder of its own after the one that it works in.
    own["folder as a name"] = re.sub(r"[^A-Za-z0-9]", "-", folder or "")
    # Only where a program keeps its settings, since "/root" is also what Codex calls its first agent.
    home = rules.variables.get("HOME") or rules.variables.get("USERPROFILE")
    home = home and os.path.join(home, ".")
    paths = {"folder": folder, "project": rules.folder and os.path.abspath(rules.folder), "home/.": home}
    for name, path in paths.items():
        if path:
            own |= {name: path, f"{name} in JSON": jsontext.dump(path)[1:-1]}
            own |= {f"{name} in ASCII": json.dumps(path)[1:-1], f"{name} with escapes": path.replace("/", "\\/")}
    return Finder({name: value for name, value in own.items() if len(value) >= _SHORTEST_PATH}, rules.ignore)


class Request:
    def __init__(self, role: str, exchange: "Exchange", finder: Finder, variables: Mapping[str, str]) -> None:
        self.role, self._exchange, self._variables = role, exchange, variables
        self.finder = finder.also_ignoring(coding_agents.ignored_for(exchange.header("user-agent")))
        self.values: list[Value] = []
        # The text of each of those.
        self.texts: list[str] = []
        self.own_names: set[str] = set()
        self.credentials: set[str] = set()
        self._body = _body_of(exchange)
        path = self._fixed(exchange.path, "path")
        self.sent = {name: digest(self._fixed_header(name, value), 4) for name, value in _headers_of(exchange)}
        body = values.changed(self._body, self._fixed)
        self.key = KEY_VERSION + digest(jsontext.dump([role, exchange.method, path, self.sent, body]), 16)

    def _fixed(self, text: str, key: str, header: str = "") -> str:
        """The text with a mark in place of each value, which is noted."""
        spans = self.finder.spans(text)
        for index, span in enumerate(spans):
            part = text[span.start : span.end]
            if span.kind == "own":
                self.own_names.add(span.shape.split()[0])
            elif span.kind == "time" and times.is_now(part):
                self.values.append(Value("now", part, "", header, times.order_of(part)))
            else:
                place = values.place_of(spans, index, text, key) if span.kind in values.IDS else ""
                self.values.append(Value(span.kind, digest(part), place, header))
            self.texts += [] if span.kind == "own" else [part]
        fixed = values.with_spans_replaced(text, [(span, mark(span.shape)) for span in spans])
        # Text that only looks like a mark must not pass for one.
        return fixed + "⟦" * text.count("⟦")

    def _fixed_header(self, name: str, value: str) -> str:
        if not is_credential(name):
            return self._fixed(value, name, name)
        scheme, _, secret = value.strip().rpartition(" ")
        holders = [name for name, held in self._variables.items() if secret and held.strip() == secret]
        holders = list(filter(masking.is_secret_name, holders)) or holders
        self.credentials |= {name for name in holders if re.fullmatch(r"[A-Za-z_]\w{0,199}", name, re.ASCII)}
        if holders:
            self.values.append(Value("credential", " ".join(sorted(holders)), "", name))
            self.texts.append("")
        # A token that a login gave is new in each run.
        return scheme.lower() + mark("credential") if holders or secret.startswith(("eyJ", "ya29.")) else value

    @cached_property
    def earlier_key(self) -> str:
        """As release 0.2 made it, from the very bytes. It leaves out credentials, so a variable must hold them."""
        exchange, headers = self._exchange, _headers_of(self._exchange)
        if any(is_credential(name) for name, _ in headers) and not self.credentials:
            return self.key
        options = [
            option
            for option in exchange.url.partition("?")[2].split("&")
            if not is_credential(option.partition("=")[0])
        ]
        headers = [(name, value) for name, value in headers if name[0] != "?" and not is_credential(name)]
        start = repr([self.role, exchange.method, exchange.path, options, headers])
        return blake2b(start.encode() + exchange.body, digest_size=16).hexdigest()

    @property
    def timeout(self) -> float | None:
        """As the client states it."""
        stated = (value for name, value in self._exchange.headers.items() if name.lower() in _TIMEOUTS)
        return min((float(value) for value in stated if re.fullmatch(r"\d+(\.\d+)?", value)), default=None)

    @cached_property
    def unanswered(self) -> Answer:
        # Masked first, since a secret that is cut in two cannot be recognised.
        text = masking.mask(attachments.shortened(_laid_out(self._body)))
        if self.own_names or any(value.kind in ("now", "ignored") for value in self.values):
            text = _laid_out(values.changed(jsontext.opened(text), self._marked))
        return Answer(
            self.key,
            masking.mask(masking.shown_url(self._exchange.url)),
            text,
            self.role,
            method=self._exchange.method,
            sent=self.sent,
            credentials=tuple(sorted(self.credentials)),
        )

    def _marked(self, text: str, key: str) -> str:
        def name_of(span: Span) -> str | None:
            if span.kind == "time":
                return "now" if times.is_now(text[span.start : span.end]) else None
            return None if span.kind in values.IDS else span.shape

        named = ((span, name_of(span)) for span in self.finder.spans(text))
        return values.with_spans_replaced(text, [(span, mark(name)) for span, name in named if name])


def is_credential(name: str) -> bool:
    """By its last word, since x-portkey-config picks the model. So does a gateway's virtual key."""
    return bool(re.search(_CREDENTIAL, name.lower().lstrip("?"))) and not re.search("virtual|max|cache", name.lower())


def _headers_of(exchange: "Exchange") -> list[tuple[str, str]]:
    """With each option of the query, whose name starts with ?."""
    found: dict[str, list[str]] = {}
    for name, value in exchange.headers.items():
        if not re.fullmatch(_UNSEEN_HEADER, name := name.lower()):
            found[name] = [re.sub(r";\s*boundary=[^;]*", "", value) if name == "content-type" else value]
    for option in filter(None, exchange.url.partition("?")[2].split("&")):
        name, _, value = option.partition("=")
        found.setdefault(f"?{masking.mask(name)}", []).append(unquote(value))
    return sorted((name, "\n".join(parts)) for name, parts in found.items())


def _body_of(exchange: "Exchange") -> Any:
    if boundary := re.search(r'^multipart/.*boundary="?([^";]+)', exchange.header("content-type")):
        return {"parts": [_as_data(part) for part in exchange.body.split(b"--" + boundary[1].encode())]}
    text = exchange.request_text
    if (not text or "\ufffd" in text) and (data := _as_data(exchange.body)) != text:
        return data
    body = jsontext.opened(text, jsontext.UNAMBIGUOUS)
    if not isinstance(body, dict) or exchange.is_upload:
        return text
    return {name: body[name] for name in sorted(body) if not re.fullmatch(_UNSEEN_FIELD, name)}


def _as_data(data: bytes) -> Any:
    try:
        return data.decode()
    except UnicodeError:
        # As a key, the digest is never taken for an id that may vary.
        return {f"digest {blake2b(data, digest_size=16).hexdigest()}": f"{len(data):,} bytes"}


def _laid_out(body: Any) -> str:
    """JSON with a line for each message and tool, so that one which many requests hold can be stored once."""

    def field(value: Any) -> str:
        if not isinstance(value, list):
            return jsontext.dump(value)
        return "[\n" + ",\n".join(map(jsontext.dump, value)) + "\n]"

    if not isinstance(body, dict):
        return jsontext.as_text(body)
    return "{\n" + ",\n".join(f"{jsontext.dump(name)}: {field(value)}" for name, value in body.items()) + "\n}"
