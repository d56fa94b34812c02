"""A description's patterns are Oniguruma's. tiktoken and format 2.0 have those of Rust's fancy-regex."""

import re

_ATOM = re.compile(
    r"""\(\?(?P<flags>[a-z]*[ms][a-z]*)(?P<scope>[:)])
    | (?P<atom> \\[pP]\{[^}]*\} | \\. | \[(?:\\.|[^\]\\])*\] | . ) (?: (?P<count>\{\d+(?:,\d*)?\}) \+ )?""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPE = re.compile(r"\\.", re.DOTALL)
# Within brackets Oniguruma's \w lacks only the two joiners. Outside them it also has ², ½ and the like.
_WORD_CLASSES = {r"\w": r"[\w\u200C\u200D]", r"\W": r"[^\w\u200C\u200D]"}


def for_oniguruma(pattern: str) -> str:
    """There `{1,3}+` repeats and is not possessive, `^` and `$` match at every line, and `(?s)` is `(?m)`."""
    anchors = {"^": r"\A", "$": r"\z"}

    def respell(match: re.Match[str]) -> str:
        if flags := match["flags"]:
            if "m" in flags:
                anchors.clear()
            flags = flags.replace("m", "").replace("s", "m")
            return f"(?{flags}{match['scope']}" if flags or match["scope"] == ":" else ""
        atom = _ESCAPE.sub(lambda escape: _WORD_CLASSES.get(escape[0], escape[0]), match["atom"])
        if not (count := match["count"]):
            return anchors.get(atom, atom)
        return atom + count if atom == ")" else f"(?>{atom}{count})"

    return _ATOM.sub(respell, pattern)
