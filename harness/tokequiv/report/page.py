"""What every HTML page shares: one offline file, autoescaped, under a strict content security policy."""

import base64
import hashlib
from collections.abc import Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tokequiv.formats.files import read_text
from tokequiv.report.escape import is_hidden, name_of, plain
from tokequiv.report.excerpt import counted, first_difference, percent, runs_around, text_runs

if TYPE_CHECKING:
    from jinja2 import Environment

_TEMPLATES = Path(__file__).with_name("templates")
_CHARACTERS = 240
_KEYS = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


class Span(NamedTuple):
    kind: str
    """text, space, invisible or count."""
    text: str
    title: str = ""
    marked: bool = False


def _span(char: str, marked: bool) -> Span:
    if is_hidden(char):
        return Span("invisible", _KEYS.get(char, f"U+{ord(char):04X}"), name_of(char), marked)
    return Span("space" if char == " " else "text", char, "", marked)


def _spans(text: str, start: int, end: int, focus: int) -> Iterator[Span]:
    position, runs, after = runs_around(text_runs(text), focus, _CHARACTERS, len)
    if position:
        yield Span("count", f"{position:,} characters …")
    for unit, count in runs:
        marked = position < end and start < position + len(unit) * count and start < end
        if count > 1 and len(unit) > 1:
            yield Span("count", "(", "", marked)
        yield from (_span(char, marked) for char in unit)
        if count > 1:
            yield Span("count", f"{')' * (len(unit) > 1)}× {count:,}", "", marked)
        position += len(unit) * count
    if after:
        yield Span("count", f"… {after:,} characters")


def spans(text: str, other: str | None = None, focus: int = 0) -> list[Span]:
    """A text with its invisible characters named, and marked where it differs from `other`."""
    start = end = 0
    if other is not None:
        start = focus = first_difference(text, other)
        end = len(text) - first_difference(text[start:][::-1], other[start:][::-1])
    merged: list[Span] = []
    for (kind, marked), group in groupby(_spans(text, start, end, focus), lambda s: (s.kind, s.marked)):
        alike = list(group)
        merged += [Span(kind, "".join(s.text for s in alike), "", marked)] if kind == "text" else alike
    return merged


def _hash_source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


@cache
def _environment() -> "Environment":
    """Kept, since compiling the templates takes far longer than rendering them."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Autoescape leaves controls and bidi overrides as they are. Markup has been through here already.
        finalize=lambda shown: plain(shown) if type(shown) is str else shown,
    )
    environment.globals.update(spans=spans, counted=counted, percent=percent)
    return environment


def render_page(template: str, **context: Any) -> str:
    """Render a template that extends page.html. It can have no inline style or script of its own."""
    # A browser hashes them with its own line ends, whatever git checked out.
    style, script = (read_text(_TEMPLATES / name).replace("\r\n", "\n") for name in ("page.css", "page.js"))
    policy = (
        f"default-src 'none'; style-src {_hash_source(style)}; script-src {_hash_source(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    return _environment().get_template(template).render(context, style=style, script=script, policy=policy)
