"""A description's patterns are Oniguruma's. tiktoken and format 2.0 have those of Rust's fancy-regex."""

import re

_ESCAPE = re.compile(r"\\(?:[pPxuU]\{[^}]*\}|[pP]\w|x[0-9a-fA-F]{2}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_SET = r"\[\^?\]?(?:\\.|\[(?:\\.|[^\]\\])*\]|[^\]\\])*\]"
_ATOM = re.compile(
    rf"""\(\?(?P<flags>[a-z]*[ms][a-z]*)(?P<scope>[:)])
    | (?P<atom> \(\?P< | {_ESCAPE.pattern} | {_SET} | . )
      (?: (?P<count>\{{\d+(?:,\d*)?\}}) \+ | (?P<exact>\{{\d+\}}) \? )?""",
    re.DOTALL | re.VERBOSE,
)
_ANCHORS = {"^": r"\A", "$": r"\z"}
# Within brackets Oniguruma's \w lacks only the two joiners. Outside them it also has ², ½ and the like.
_WORD_CLASSES = {r"\w": r"[\w\u200C\u200D]", r"\W": r"[^\w\u200C\u200D]"}
_READ_ALIKE = re.compile(
    r"(?:\\[sSdDwWpPxuUrntfvAz]|\\[^\w<>]|\(\?[ims]*[:)]|\(\?(?:<?[=!]|>|P<)|(?!\[:|--|~~|\(\?)[^\\])*+"
)
INEXACT = "a pattern has a construct that fancy-regex and Oniguruma may read differently."


def translates_exactly(pattern: str) -> bool:
    r"""Not so with `[[:alpha:]]`, which Rust keeps to ASCII, or `\b`, `\<` and `--`."""
    return bool(_READ_ALIKE.fullmatch(pattern))


def _escape(match: re.Match[str]) -> str:
    """Oniguruma needs the braces, and takes `\\xE9` for a byte."""
    kind, name = match[0][1], match[0][2:].strip("{}")
    if name:
        return rf"\{kind if kind in 'pP' else 'x'}{{{name}}}"
    return _WORD_CLASSES.get(match[0], match[0])


def for_oniguruma(pattern: str) -> str:
    """There `{1,3}+` repeats and is not possessive, `{2}?` is optional, and `^` and `$` match at every line.

    The flags `m` and `s` are spelled out, since tokenizers 0.2x and 1.0 read them differently.
    """
    groups = [""]  # the flags of each open group

    def respell(match: re.Match[str]) -> str:
        if flags := match["flags"]:
            others = re.sub("[ms]", "", flags)
            if match["scope"] == ":":
                groups.append(groups[-1] + flags)
                return f"(?{others}:"
            groups[-1] += flags
            return f"(?{others})" if others else ""
        atom = _ESCAPE.sub(_escape, match["atom"])
        if atom.startswith("("):
            atom = atom.replace("P", "")
            groups.append(groups[-1])
        elif atom == ")" and len(groups) > 1:
            groups.pop()
        elif atom == "." and "s" in groups[-1]:
            atom = r"[\s\S]"
        elif "m" not in groups[-1]:
            atom = _ANCHORS.get(atom, atom)
        if not (count := match["count"]):
            return atom + (match["exact"] or "")
        return atom + count if atom == ")" else f"(?>{atom}{count})"

    return _ATOM.sub(respell, pattern)
