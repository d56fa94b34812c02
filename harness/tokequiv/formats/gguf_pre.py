"""What each `tokenizer.ggml.pre` name of llama.cpp 0.3.38 stands for.

Where llama.cpp approximates a model's regex to suit std::regex, the model's own regex is given.
`whitespace` is left out: it belongs to a model of that name, and llama.cpp aborts on it with `gpt2`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from tokequiv.formats.description import Step
from tokequiv.formats.steps import BYTE_LEVEL_REGEX, BYTE_SPELLING, metaspace_step, replace_step, split_step


@dataclass(frozen=True)
class Pre:
    steps: tuple[Step, ...]
    """The pre-tokenizer."""
    ignore_merges: bool = False
    add_bos: bool = False
    """This and `add_sep` hold where the file has no key of its own for them."""
    add_sep: bool = False
    forces_bos: bool = False
    """BOS is added even where the file says no."""
    normalizer: tuple[Step, ...] = ()
    spelling: Literal["bytes", "metaspace", "plain"] = "bytes"
    """How the pieces spell a space: Ġ, ▁ or as it is."""
    added_newlines: bool = False
    """Tokens that are runs of newlines are matched as added tokens, whatever their type."""


_SPACES = r"\s+(?!\S)|\s+"
_LINES = r"\s*[\r\n]+|" + _SPACES
_GPT2 = BYTE_LEVEL_REGEX


def _byte_level(*splits: str | Step) -> Pre:
    use_regex = splits[-1] == _GPT2  # ByteLevel has this one built in
    steps = [split_step(each) if isinstance(each, str) else each for each in splits[: -use_regex or None]]
    return Pre((*steps, BYTE_SPELLING | {"use_regex": use_regex}))


def _either(*alternatives: str) -> str:
    return "|".join(alternatives)


_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_WORD = _LEAD + r"\p{L}+"
_SIGNS = r" ?[^\s\p{L}\p{N}]+[\r\n]*"
_SIGNS_AND_SLASH = r" ?[^\s\p{L}\p{N}]+[\r\n/]*"
_DIGIT = r"\p{N}"
_THREE_DIGITS = r"\p{N}{1,3}"
_THOUSANDS = r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))"
_EACH_DIGIT: Step = {"type": "Digits", "individual_digits": True}


def _cased_words(suffix: str = "", restriction: str = "") -> str:
    upper = rf"[\p{{Lu}}\p{{Lt}}\p{{Lm}}\p{{Lo}}\p{{M}}{restriction}]"
    lower = rf"[\p{{Ll}}\p{{Lm}}\p{{Lo}}\p{{M}}{restriction}]"
    return f"{_LEAD}{upper}*{lower}+{suffix}|{_LEAD}{upper}+{lower}*{suffix}"


def _deepseek_words(signs: str, lines: str) -> str:
    return _either(
        r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+""",
        "[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+",
        signs,
        lines,
        _SPACES,
    )


_CASED = _cased_words(_CONTRACTION + "?")
_LLAMA3 = _either(_CONTRACTION, _WORD, _THREE_DIGITS, _SIGNS, _LINES)
_QWEN2 = _either(_CONTRACTION, _WORD, _DIGIT, _SIGNS, _LINES)
_GPT4O = _either(_CASED, _THREE_DIGITS, _SIGNS_AND_SLASH, _LINES)
_DEEPSEEK3 = _deepseek_words(" ?[\\p{P}\\p{S}]+[\r\n]*", "\\s*[\r\n]+")
_JAIS2_SPACES = _either(*(rf"\s{{{2**power}}}(?!\S)" for power in range(9, 1, -1)), r"\s{1,2}(?!\S)|\s{1}")
_HAN_AND_KANA = "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"
_DEEPSEEK_CJK = "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+"
_DEEPSEEK_SIGNS = "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+"
_DEEPSEEK_LETTERS = (
    "\\s?[A-Za-z\xb5\xc0-\xd6\xd8-\xf6\xf8-\u01ba\u01bc-\u01bf\u01c4-\u0293\u0295-\u02af\u0370-\u0373"
    "\u0376\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03f5\u03f7-\u0481"
    "\u048a-\u052f\u0531-\u0556\u10a0-\u10c5\u13a0-\u13f5\u13f8-\u13fd\u1c90-\u1cba\u1cbd-\u1cbf\u1d00-"
    "\u1d2b\u1d6b-\u1d77\u1d79-\u1d9a\u1e00-\u1f15\u1f18-\u1f1d\u1f20-\u1f45\u1f48-\u1f4d\u1f50-\u1f57"
    "\u1f59\u1f5b\u1f5d\u1f5f-\u1f7d\u1f80-\u1fb4\u1fb6-\u1fbc\u1fbe\u1fc2-\u1fc4\u1fc6-\u1fcc\u1fd0-"
    "\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ff4\u1ff6-\u1ffc\u2102\u2107\u210a-\u2113\u2115\u2119-"
    "\u211d\u2124\u2126\u2128\u212a-\u212d\u212f-\u2134\u2139\u213c-\u213f\u2145-\u2149\u214e\u2183\u2184"
    "\u2c00-\u2c7b\u2c7e-\u2ce4\u2ceb-\u2cee\u2cf2\u2cf3\ua640-\ua66d\ua680-\ua69b\ua722-\ua76f\ua771-"
    "\ua787\ua78b-\ua78e\uab70-\uabbf\ufb00-\ufb06\ufb13-\ufb17\uff21-\uff3a\uff41-\uff5a\U00010400-"
    "\U0001044f\U000104b0-\U000104d3\U000104d8-\U000104fb\U00010c80-\U00010cb2\U00010cc0-\U00010cf2"
    "\U000118a0-\U000118df\U0001e900-\U0001e943]+"
)
_YOUTU_CJK = (
    "[\uac00-\ud7a3\u3131-\u318e]+|[\uff01\u2026\u201c\u201d\u2018\u2019\u2014\uff1a\uff1b\uff0c\u3001-"
    "\u303f\ufe30-\ufe4f]+|[\u3105-\u312f]+|[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"
)
_AFMOE_SCRIPTS = (
    "[\u4e00-\u9fff\u3400-\u4dbf\u8c48-\ufaff\u3040-\u309f\u30a0-\u30ff\uff65-\uff9f\u2f00-\u2fdf\u0e40-"
    "\u0e7f\u0e80-\u0eff\u1780-\u17ff\u1000-\u109f\uaa60-\uaa7f\ua9e0-\ua9ff\uac00-\ud7af\u1100-\u11ff]+"
)
_BLOOM = " ?[^(\\s|.,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c)]+"

_TEKKEN = replace(
    _byte_level(_either(_cased_words(), _DIGIT, _SIGNS_AND_SLASH, _LINES)), ignore_merges=True, add_bos=True
)
_UNSPLIT = Pre((), spelling="metaspace")

_FAMILIES = {
    "gpt-2 phi-2 jina-es jina-de jina-v2-es jina-v2-de gigachat a.x-4.0 mellum modern-bert exaone4 "
    "mpt olmo jais trillion granite-docling": _byte_level(_GPT2),
    "roberta-bpe jina-v1-en jina-v2-code": replace(_byte_level(_GPT2), add_sep=True),
    "llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 jina-v5-nano lfm2": replace(
        _byte_level(_LLAMA3), ignore_merges=True, add_bos=True
    ),
    "dbrx smaug-bpe chatglm-bpe": _byte_level(_LLAMA3),
    "glm4 glm5": replace(_byte_level(_LLAMA3), ignore_merges=True),
    "qwen2 deepseek-r1-qwen kormo f2llmv2 domyn-edge megrez stablelm2 hunyuan solar-open grok-2": (
        _byte_level(_QWEN2)
    ),
    "qwen35": _byte_level(
        _either(_CONTRACTION, _LEAD + r"[\p{L}\p{M}]+", _DIGIT, r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*", _LINES)
    ),
    "smollm starcoder refact command-r codeshell exaone minerva-7b mellum2": _byte_level(_EACH_DIGIT, _GPT2),
    "gpt-4o llama4 kanana2 talkie minimax-m2": _byte_level(_GPT4O),
    "inkling2 granite-embed-multi-97m": replace(_byte_level(_GPT4O), ignore_merges=True),
    "tekken pixtral": _TEKKEN,
    "tekken-num3": replace(
        _TEKKEN,
        steps=_byte_level(_either(_cased_words(), _THOUSANDS, r"\p{N}{1,2}", _SIGNS_AND_SLASH, _LINES)).steps,
    ),
    "nemotron-3.5-embed": replace(
        _TEKKEN, normalizer=tuple(replace_step("String", f"{sign}\u200c", sign) for sign in "[<")
    ),
    "deepseek-v3 hunyuan-dense joyai-llm hy_v4": _byte_level(_THREE_DIGITS, _HAN_AND_KANA, _DEEPSEEK3),
    "deepseek-llm": _byte_level(
        "[\r\n]", _DEEPSEEK_LETTERS, _DEEPSEEK_SIGNS, r"\s+$", _DEEPSEEK_CJK, r"\p{N}+"
    ),
    "deepseek-coder": _byte_level("[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _DEEPSEEK_CJK, _EACH_DIGIT),
    "spark2_5": _byte_level(
        _THREE_DIGITS, _HAN_AND_KANA, _deepseek_words(r" ?[\p{P}\p{S}]+", "[\r\n]"), _EACH_DIGIT
    ),
    "afmoe": _byte_level(_THOUSANDS, _AFMOE_SCRIPTS, _DEEPSEEK3),
    "flint": _byte_level(_THREE_DIGITS, _HAN_AND_KANA, _either(_CASED, r" ?[\p{P}\p{S}]+[\r\n]*", _LINES)),
    "youtu": replace(
        _byte_level(_YOUTU_CJK, _either(_CASED, _DIGIT, _SIGNS_AND_SLASH, _LINES)), ignore_merges=True
    ),
    "tiny_aya cohere2moe": _byte_level(r"\d{1,3}(?=(?:\d{3})*\b)", _GPT4O),
    "kimi-k2": _byte_level(
        _either(
            r"[\p{Han}]+", _cased_words(_CONTRACTION + "?", r"&&[^\p{Han}]"), _THREE_DIGITS, _SIGNS, _LINES
        )
    ),
    "falcon": _byte_level(r"[\p{P}\$\+<=>\^~\|`]+", _GPT2, "[0-9][0-9][0-9]"),
    "bloom poro-chat gpt3-finnish": _byte_level(_BLOOM),
    "viking": _byte_level(_BLOOM, _EACH_DIGIT),
    "chameleon": replace(
        _byte_level(
            "<sentinel:[0-9]+>",
            "(IMGIMG)((A|B|C|D|E|F|G|H|I){1,4})Z",
            r"([\t\n]|    |  )",
            _EACH_DIGIT,
            r"[\p{P}!-/:-@\[-`{-~]",
            _GPT2,
        ),
        add_bos=True,
    ),
    "jais-2": _byte_level(_either(_CONTRACTION, _WORD, _THREE_DIGITS, _SIGNS, r"\s*[\r\n]+", _JAIS2_SPACES)),
    "superbpe": _byte_level(r"\p{N}+", r"(?=(\d{3})+(?!\d))"),
    "bailingmoe bailingmoe2 llada-moe": _byte_level(
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|"
        + _SPACES
    ),
    "seed-coder": _byte_level(_either(_CONTRACTION, _WORD, r"\p{N}{1}", r" ?[^\s\p{L}\p{N}\r\n]+", _LINES)),
    "ufakzeka": _byte_level(_either(_WORD, _DIGIT, _SIGNS, _LINES)),
    "laguna": _byte_level(r"[^\n]+|[\n]+", _QWEN2),
    "exaone-moe": _byte_level(
        _either(
            _CONTRACTION,
            _LEAD + r"(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+",
            _DIGIT,
            r" ?[^\s\p{L}\p{N}]+[\r\n/]?|\s*[\r\n]",
            _SPACES,
        )
    ),
    "minicpm5": replace(
        _byte_level(_THREE_DIGITS, _either(_CONTRACTION, _WORD, r"\p{N}+", _SIGNS, _LINES)),
        ignore_merges=True,
    ),
    "k2-horizon": _byte_level(
        _either(_CONTRACTION, _LEAD + r"(?:\p{L}|\p{M}|\u200C|\u200D)+", _THREE_DIGITS, _SIGNS, _LINES)
    ),
    "zonos3": _byte_level(r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)"),
    "gemma4 granite-embed-multi-311m": replace(_UNSPLIT, add_bos=True, forces_bos=True),
    "sarvam-moe domyn-small": _UNSPLIT,
    "mmbert": Pre((metaspace_step("always", split=True),), spelling="metaspace", added_newlines=True),
    "soprano": Pre(
        (_EACH_DIGIT, split_step(r"\s+|[\p{L}\p{N}_]+|[^\p{L}\p{N}_\s]+")),
        normalizer=({"type": "Lowercase"}, replace_step("Regex", r"\s+", " ")),
        spelling="plain",
    ),
    "default": _byte_level(r"[\p{P}\$\+<=>\^~\|]+", _GPT2, r"\p{N}+", "[0-9][0-9][0-9]"),
}

PRE_TOKENIZERS: Mapping[str, Pre] = {name: pre for names, pre in _FAMILIES.items() for name in names.split()}
"""Names that mean the same share one `Pre`, and the best known of them comes first."""
