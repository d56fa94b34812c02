"""Faults that no file shows: the mistakes of a program."""

import re
import unicodedata
from collections.abc import Callable
from itertools import groupby

from bench.mutation.edits import Spec, change, in_pattern, put, sequence, split, swap_ids
from bench.mutation.plan import IdsOf, Table
from bench.mutation.port import Crash, Hang, Quirk

ASTRAL = "[\U00010000-\U0010ffff]"
OBJECT_KEYS = "valueOf|toString|constructor|hasOwnProperty"


def _sub(pattern: str, replacement: str | Callable[[re.Match[str]], str]) -> Callable[[str], str]:
    return lambda text: re.sub(pattern, replacement, text)


def _fails(pattern: str, error: type[Exception]) -> Callable[[str], str]:
    def hook(text: str) -> str:
        if re.search(pattern, text):
            raise error("cannot handle this input")
        return text

    return hook


def _fails_on_run(characters: str, length: int, error: type[Exception]) -> Quirk:
    # The lookbehind keeps the search linear.
    return Quirk(text=_fails(f"(?<!{characters}){characters}{{{length}}}", error))


def _fails_on_ids(bad: Callable[[list[int]], bool], error: type[Exception]) -> Quirk:
    def hook(ids: list[int]) -> list[int]:
        if bad(ids):
            raise error("cannot handle these ids")
        return ids

    return Quirk(ids=hook)


def _cut_at(pattern: str) -> Quirk:
    return Quirk(chunks=lambda text: [each for each in re.split(pattern, text) if each])


def _chunked(size: int) -> Quirk:
    return Quirk(chunks=lambda text: [text[at : at + size] for at in range(0, len(text), size)])


def _dialect(old: str, new: str) -> Quirk:
    return Quirk(loaded=in_pattern(old, new))


def _bert_punctuation(characters: str) -> Quirk:
    steps = sequence("pre_tokenizer", split(r"\s", "Removed"), split(characters))
    return Quirk(loaded=put("pre_tokenizer", steps))


def _javascript_space(spec: Spec) -> None:
    space = r"\t-\r\p{Z}\x{feff}"
    in_pattern(r"[^\s", f"[^{space}")(spec)
    in_pattern(r"\s+(?!\S)|\s+", f"[{space}]+(?![^{space}])|[{space}]+")(spec)


def _composed(pattern: str) -> Quirk:
    """NFC for these sequences only, in place of the file's normalizer."""
    compose = _sub(pattern, lambda match: unicodedata.normalize("NFC", match[0]))
    return Quirk(loaded=put("normalizer", None), text=compose)


def _mapped(ids: dict[int, int]) -> Callable[[list[int]], list[int]]:
    return lambda old: [ids.get(each, each) for each in old]


def _without(number: int) -> Callable[[list[int]], list[int]]:
    return lambda ids: [each for each in ids if each != number]


def _once(number: int) -> Callable[[list[int]], list[int]]:
    """Runs of this id shrink to one."""
    return lambda ids: [each for key, run in groupby(ids) for each in ([key] if key == number else run)]


def _surrogates_apart(match: re.Match[str]) -> str:
    return "\ufffd" * (len(match[0].encode("utf-16-le")) // 2)


def _low_16_bits(match: re.Match[str]) -> str:
    return (ord(match[0]) & 0xFFFF).to_bytes(2).decode("utf-16-be", errors="replace")


TABLE = Table()
section, quirk = TABLE.section, TABLE.quirk

section("regex", "pre-tokenizer")
quirk("gpt2", "javascript-whitespace", Quirk(loaded=_javascript_space), " \x85a")
quirk("gpt2", "ascii-whitespace", _dialect(r"\s", r"[\t-\r ]"), " \xa0a", "\xa0's")
quirk("gpt2", "python-whitespace", _dialect(r"\s", r"[\s\x1c-\x1f]"), "\x1c's")
quirk("gpt2", "ascii-letters", _dialect(r"\p{L}", "[a-zA-Z]"), "é's")
quirk("gpt2", "ascii-digits", _dialect(r"\p{N}", "[0-9]"), "٣'s")
quirk("gpt2", "decimal-digits-only", _dialect(r"\p{N}", r"\p{Nd}"), "½'s")
quirk("gpt2", "modifier-letters-lost", _dialect(r"\p{L}", r"[\p{L}&&\P{Lm}]"), "ʰ's")
quirk("gpt2", "title-case-letters-lost", _dialect(r"\p{L}", r"[\p{L}&&\P{Lt}]"), "ǅ's")
quirk("gpt2", "alphabetic-for-letter", _dialect(r"\p{L}", r"\p{Alphabetic}"), "\u093e's")
quirk("gpt2", "last-hangul-syllable-lost", _dialect(r"\p{L}", r"[\p{L}&&[^\x{d7a3}]]"), "\ud7a3's")
quirk("gpt2", "word-characters-for-letters", _dialect(r" ?\p{L}+", r" ?\w+"), "_.")
quirk("bert", "ascii-punctuation-only", _bert_punctuation("[!-/:-@\\[-`{-~]"), "a—b")
quirk("bert", "unicode-punctuation-only", _bert_punctuation(r"\p{P}"), "a$b")

section("host-strings", "pre-tokenizer")
quirk("gpt2", "astral-letters-lost", _dialect(r"\p{L}", r"[\p{L}&&[\x{0}-\x{ffff}]]"), "\U00020000's")
quirk("gpt2", "classes-by-grapheme", _dialect(r" ?\p{L}+", r" ?(?:\p{L}[\p{M}\x{200d}]*)+"), "e\u0301's")

section("host-strings", "normalizer")
quirk("gpt2", "bom-stripped", Quirk(text=_sub(r"\A\ufeff", "")), "\ufeffa")
quirk("mistral", "every-bom-stripped", Quirk(text=_sub("\ufeff", "")), "a\ufeff")
quirk("gpt2", "text-ends-at-nul", Quirk(text=lambda text: text.partition("\0")[0]), "a\0b")
quirk("bert", "text-ends-at-nul", Quirk(text=lambda text: text.partition("\0")[0]), "a\0b")
quirk("mistral", "surrogates-apart", Quirk(text=_sub(ASTRAL, _surrogates_apart)), "😀")
quirk("t5", "code-points-in-16-bits", Quirk(text=_sub(ASTRAL, _low_16_bits)), "\U00020041")
quirk("gpt2", "crlf-read-as-lf", Quirk(text=_sub("\r\n", "\n")), "\r\n")
quirk("smollm2", "line-separator-read-as-lf", Quirk(text=_sub("[\u2028\u2029]", "\n")), "\u2028")
quirk(
    "mistral", "graphemes-cut-at-joiner", Quirk(text=_sub(f"(?<={ASTRAL})\u200d{ASTRAL}", "")), "👩\u200d💻"
)

section("host-strings", "model")
quirk(
    "gpt2", "object-keys-throw", Quirk(text=_fails(rf"(?<![ \w])(?:{OBJECT_KEYS})\b", TypeError)), "valueOf"
)
quirk("bert", "object-key-vanishes", Quirk(text=_sub(r"(?i)\bconstructor\b", "")), "constructor")
quirk("t5", "proto-key-vanishes", Quirk(text=_sub(r"(?<!\S)__proto__(?!\S)", "")), "__proto__")

section("host-strings", "decoder")
quirk("mistral", "bom-lost-in-decode", Quirk(decoded=_sub(r"\A\ufeff", "")), ["<0xEF>", "<0xBB>", "<0xBF>"])
quirk("gpt2", "decoded-text-ends-at-nul", Quirk(decoded=lambda text: text.partition("\0")[0]), IdsOf("a\0b"))

section("whitespace", "normalizer")
quirk("gpt2", "text-trimmed", Quirk(text=str.strip), " a")
quirk("roberta", "last-newline-chomped", Quirk(text=lambda text: text.removesuffix("\n")), "a\n")
quirk("mistral", "blank-text-is-empty", Quirk(text=lambda text: text if text.strip() else ""), " ")
quirk("mistral", "no-prefix-before-a-space", Quirk(text=_sub(r"\A (?=.)", "")), " a")

section("normalizer", "normalizer")
quirk("gpt2-qwen", "nfc-without-hangul", _composed("[^\u1100-\u11ff]+"), "\u1112\u1161")
quirk("gpt2-qwen", "nfc-of-one-mark", _composed("[^\u0300-\u036f]+[\u0300-\u036f]?"), "e\u0323\u0302")
quirk("bert", "final-sigma", Quirk(text=_sub(r"(?<=[Α-Ω])Σ\b", "ς")), "ΟΣ")
quirk("bert", "kana-spaced-like-han", Quirk(text=_sub("[ぁ-ん]", r" \g<0> ")), "のは")
quirk("bert", "format-characters-as-space", Quirk(text=_sub("[\u200b-\u200f]", " ")), "a\u200bb")

section("pre-tokenizer", "pre-tokenizer")
quirk("gpt2", "line-by-line", _cut_at("(?<=\n)"), "\n\n")
quirk("gpt2", "chunks-of-1024", _chunked(1024), "a" * 1023 + " the")
quirk("mistral", "chunks-of-4096", _chunked(4096), "a " * 2047 + "these")

section("model", "model")
quirk("bert", "unknowns-fused", Quirk(encoded=_once(100)), "\u2603 \u2603")
quirk(
    "gpt2",
    "merges-ranked-in-15-bits",
    Quirk(loaded=change("model/merges", lambda all_: all_[32768:] + all_[:32768])),
    " tokenization internationalization unbelievably",
)

section("bytes", "model")
quirk("gpt2", "soft-hyphen-byte-off-by-one", Quirk(encoded=_mapped({255: 254})), "\u026d")
quirk("gpt2", "delete-byte-dropped", Quirk(encoded=_without(221)), "\x7f")
quirk("gpt2", "lead-bytes-swapped", Quirk(loaded=swap_ids("ò", "ó")), "\U000e0067")
quirk("mistral", "no-fallback-for-astral-han", Quirk(text=_sub("[\U00020000-\U0002ffff]", "")), "\U00020000")
quirk("mistral", "tab-byte-is-unknown", Quirk(encoded=_mapped({12: 0})), "\t")

section("bytes", "decoder")
quirk("gpt2", "byte-a0-decoded-as-space", Quirk(piece=lambda piece: piece.replace("ł", "Ġ")), IdsOf("\xa0"))
quirk("mistral", "hex-letters-not-read", Quirk(piece=_sub(r"\A<0x(F.)>\Z", r"<\1>")), IdsOf("\U00013000"))

section("ids", "model")
quirk("gpt2", "id-0-not-found", Quirk(encoded=_without(0)), "!")
quirk("smollm2", "last-id-not-found", Quirk(encoded=_without(49151)), "ectable")

section("ids", "decoder")
quirk("gpt2", "id-0-ends-decode", Quirk(ids=lambda ids: ids[: [*ids, 0].index(0)]), IdsOf("a! b"))

section("added-tokens", "added-tokens")
quirk("gpt2", "specials-always-parsed", Quirk(options={"parse_special": True}), "<|endoftext|>")
quirk("bert", "specials-never-parsed", Quirk(options={"parse_special": False}), "[MASK]")
quirk("gpt2-qwen", "shortest-token-wins", _cut_at("(?<=<tool>)(?=call)"), "<tool>call")
quirk("smollm2", "repeated-special-read-once", Quirk(encoded=_once(2)), "<|im_end|><|im_end|>")
quirk("mistral", "specials-ignore-case", Quirk(text=_sub("</?S>", lambda match: match[0].lower())), "<S>")

section("bos-eos", "post-processor")
quirk("t5", "specials-always-added", Quirk(options={"add_special": True}), "")
quirk("mistral", "second-bos-removed", Quirk(encoded=lambda ids: ids[ids[:2] == [1, 1] :]), "<s>")
quirk("bert", "empty-text-gets-no-specials", Quirk(encoded=lambda ids: [] if ids == [101, 102] else ids), "")

section("limits", "post-processor")
quirk("bert", "cut-at-512-ids", Quirk(encoded=lambda ids: ids[:512]), "a " * 513)
quirk("mistral", "cut-at-8192-ids", Quirk(encoded=lambda ids: ids[:8192]), "a " * 8193)

section("limits", "normalizer")
quirk(
    "t5",
    "cut-at-4192-bytes",
    Quirk(text=lambda text: text.encode()[:4192].decode(errors="ignore")),
    "a " * 2100,
)
quirk("gpt2", "empty-text-throws", Quirk(text=_fails(r"\A\Z", ValueError)), "")
quirk("t5", "stacked-marks-throw", _fails_on_run("[\u0300-\u036f]", 31, BufferError), "a" + "\u0301" * 31)
quirk("bert", "noncharacters-throw", Quirk(text=_fails("[\ufffe\uffff]", ValueError)), "\uffff")

section("limits", "pre-tokenizer")
quirk("gpt2", "crash-on-26000-spaces", _fails_on_run(" ", 26_000, Crash), " " * 26_000)
quirk("gpt2-llama3", "crash-on-30000-letters", _fails_on_run("[a-zA-Z]", 30_000, Crash), "a" * 30_000)
quirk("gpt2", "overflow-on-10000-digits", _fails_on_run("[0-9]", 10_000, RecursionError), "1" * 10_000)

section("limits", "model")
quirk("mistral", "hang-on-20000-letters", _fails_on_run("[a-zA-Z]", 20_000, Hang), "a" * 20_000)
quirk(
    "mistral",
    "crash-on-private-use-plane",
    Quirk(text=_fails("[\U000f0000-\U0010ffff]", Crash)),
    "\U000f0000",
)

section("limits", "decoder")
quirk("bert", "crash-on-last-id", _fails_on_ids(lambda ids: 30521 in ids, Crash), ["##～"])
quirk("gpt2", "decode-cut-at-4096-ids", Quirk(ids=lambda ids: ids[:4096]), ["a"] * 4097)

section("decoding", "decoder")
quirk("gpt2", "spaces-cleaned-up", Quirk(decoded=_sub(r" ([.?!,]|n't|'(?:m|s|ve|re))", r"\1")), IdsOf(" !="))
quirk("t5", "spaced-apostrophe-cleaned-up", Quirk(decoded=_sub(" ' ", "'")), IdsOf("a ' b"))
quirk("mistral", "spaced-contraction-cleaned-up", Quirk(decoded=_sub(" 've", "'ve")), IdsOf("we 've"))
quirk("gpt2", "tokens-cut-at-32-bytes", Quirk(piece=lambda piece: piece[:32]), ["-" * 64])
quirk("mistral", "tokens-cut-at-15-characters", Quirk(piece=lambda piece: piece[:15]), ["▁" * 16])
quirk("gpt2", "decoded-id-by-id", Quirk(batch=1), IdsOf("\U00013000"))
quirk("smollm2", "decoded-64-ids-at-a-time", Quirk(batch=64), IdsOf("a" + "\U00013000" * 17))
quirk("mistral", "decoded-256-ids-at-a-time", Quirk(batch=256), ["▁a"] * 257)
quirk("roberta", "decoded-text-trimmed", Quirk(decoded=str.rstrip), IdsOf("a\n"))
quirk("mistral", "all-leading-spaces-stripped", Quirk(decoded=lambda text: text.lstrip(" ")), IdsOf("  a"))
quirk(
    "gpt2",
    "decoded-text-composed",
    Quirk(decoded=lambda text: unicodedata.normalize("NFC", text)),
    IdsOf("e\u0301"),
)
quirk("bert", "every-hash-pair-removed", Quirk(decoded=_sub("##", "")), ["##s"])
quirk("t5", "specials-always-skipped", Quirk(options={"skip_special": True}), ["</s>"])
quirk("mistral", "specials-never-skipped", Quirk(options={"skip_special": False}), ["<s>"])
quirk("t5", "decode-stops-at-eos", Quirk(ids=lambda ids: ids[: [*ids, 1].index(1) + 1]), ["</s>", "▁the"])
