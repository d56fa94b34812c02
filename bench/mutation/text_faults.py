"""Faults in a file's normalizer and pre-tokenizer."""

from bench.mutation.edits import (
    GPT2,
    LLAMA3,
    QWEN,
    append,
    chain,
    drop,
    in_pattern,
    metaspace,
    prepend,
    put,
    replace,
    sequence,
    split,
    step,
    use_pattern,
)
from bench.mutation.plan import Table

NORM, PRE = "normalizer", "pre_tokenizer"

TABLE = Table()
section, file = TABLE.section, TABLE.file

section("normalizer", "normalizer")
file("gpt2-qwen", "nfc-lost", put(NORM, None), "e\u0308")
file("gpt2-qwen", "nfkc-for-nfc", put(NORM, step("NFKC")), "ﬁ")
file("gpt2-qwen", "nfd-for-nfc", put(NORM, step("NFD")), "é")
file("gpt2", "nfc-gained", put(NORM, step("NFC")), "e\u0301")
file("gpt2", "soft-hyphen-removed", put(NORM, replace("\xad", "")), "a\xadb")
file("roberta", "lowercase-gained", put(NORM, step("Lowercase")), "A")
file("smollm2", "nmt-gained", put(NORM, step("Nmt")), "\x01")
file("mistral", "nfkc-gained", prepend(NORM, step("NFKC")), "²")
file("mistral", "variation-selector-removed", prepend(NORM, replace("\ufe0f", "")), "❤\ufe0f")
file("mistral", "quotes-straightened", prepend(NORM, replace("``|''", '"')), "``")
file("t5", "charsmap-lost", put(NORM, None), "Ａ")
file("t5", "nfkc-for-charsmap", put(NORM, step("NFKC")), "a\x01b")
file("t5", "nmt-nfkc-for-charsmap", put(NORM, sequence(NORM, step("Nmt"), step("NFKC"))), "ﬁ\u0301")
file("t5", "accents-stripped", append(NORM, step("NFD"), step("StripAccents")), "é")
file("t5", "en-dash-folded", append(NORM, replace("–", "-")), "–")
file("bert", "lowercase-lost", put("normalizer/lowercase", False), "A")
file("bert", "accents-kept", put("normalizer/strip_accents", False), "é")
file("bert", "clean-text-lost", put("normalizer/clean_text", False), "a\x01b")
file("bert", "han-not-spaced", put("normalizer/handle_chinese_chars", False), "中国")
file("bert", "nfkc-gained", prepend(NORM, step("NFKC")), "²")
file("bert", "spacing-marks-stripped", append(NORM, step("StripAccents")), "का")
file("bert", "sharp-s-folded", append(NORM, replace("ß", "ss")), "ß")
file("bert", "hangul-recomposed", append(NORM, step("NFC")), "한")

section("whitespace", "normalizer")
file("mistral", "prefix-space-lost", drop("normalizer/normalizers/0"), "a")
file("mistral", "prefix-space-twice", prepend(NORM, step("Prepend", prepend="▁")), "a")
file("mistral", "spaces-collapsed", prepend(NORM, replace(" {2,}", " ")), "a  b")
file("mistral", "left-stripped", prepend(NORM, step("Strip", strip_left=True, strip_right=False)), " a")
file("mistral", "tab-as-space", prepend(NORM, replace("\t", " ")), "a\tb")
file("mistral", "no-break-space-as-space", prepend(NORM, replace("\xa0", " ")), "a\xa0b")
file("gpt2", "right-stripped", put(NORM, step("Strip", strip_left=False, strip_right=True)), "a ")
file("gpt2", "blank-lines-collapsed", put(NORM, replace("\n{3,}", "\n\n")), "\n\n\n")
file("t5", "newline-removed", prepend(NORM, replace("\n", "")), "a\nb")

section("whitespace", "pre-tokenizer")
file("gpt2", "prefix-space-gained", put("pre_tokenizer/add_prefix_space", True), "a")
file("roberta", "prefix-space-gained", put("pre_tokenizer/add_prefix_space", True), "a")
file("smollm2", "prefix-space-gained", put("pre_tokenizer/pretokenizers/1/add_prefix_space", True), "a")
for scheme in ("first", "always"):
    rebuilt = chain(put(NORM, None), put(PRE, metaspace(scheme, splits=False)))
    file("mistral", f"rebuilt-with-metaspace-{scheme}", rebuilt, " a")
file("mistral", "split-at-spaces", put(PRE, metaspace("never")), "a    b")
file("t5", "prefix-space-never", put("pre_tokenizer/pretokenizers/1", metaspace("never")), "a")
file("t5", "prefix-space-first", put(PRE, metaspace("first")), "</s>the")
file("t5", "whitespace-split-lost", drop("pre_tokenizer/pretokenizers/0"), "a  b")
file("t5", "split-at-ascii-space-only", put("pre_tokenizer/pretokenizers/0", split(" ", "Removed")), "a\x85b")

section("pre-tokenizer", "pre-tokenizer")
file("gpt2", "llama3-pattern", use_pattern(LLAMA3), " 1")
file("gpt2", "qwen-pattern", use_pattern(QWEN), "10")
file("gpt2", "regex-off", put("pre_tokenizer/use_regex", False), "\n\na")
file("gpt2", "digits-isolated", prepend(PRE, step("Digits", individual_digits=True)), "10")
file("gpt2", "digit-runs-isolated", prepend(PRE, step("Digits", individual_digits=False)), " 1")
file("gpt2", "punctuation-isolated", prepend(PRE, step("Punctuation", behavior="Contiguous")), "a's")
file("gpt2", "camel-case-split", prepend(PRE, split(r"(?<=\p{Ll})\p{Lu}", "MergedWithNext")), " iPhone")
file("gpt2", "cjk-isolated", prepend(PRE, split("[一-龥ぁ-ヿ]+")), " サーティ")
file("gpt2-llama3", "gpt2-pattern", use_pattern(GPT2), " 1")
file("gpt2-llama3", "qwen-pattern", use_pattern(QWEN), "10")
file("gpt2-llama3", "matches-joined", put("pre_tokenizer/pretokenizers/0/behavior", "Contiguous"), "2019")
file("gpt2-qwen", "llama3-pattern", use_pattern(LLAMA3), "10")
file("gpt2-qwen", "split-lost", drop("pre_tokenizer/pretokenizers/0"), "10")
file("smollm2", "digits-stage-lost", drop("pre_tokenizer/pretokenizers/0"), "a  1", "½½", " ²")
file("smollm2", "regex-stage-lost", put("pre_tokenizer/pretokenizers/1/use_regex", False), "a  b")
file("mistral", "punctuation-isolated", put(PRE, step("Punctuation", behavior="Isolated")), "...")
file("mistral", "scripts-split", put(PRE, step("UnicodeScripts")), "a (b)", "a's")
file("t5", "digits-isolated", append(PRE, step("Digits", individual_digits=True)), "10")
file("t5", "punctuation-isolated", append(PRE, step("Punctuation", behavior="Isolated")), "...")
file("bert", "whitespace-for-bert", put(PRE, step("Whitespace")), "!!")
file("bert", "punctuation-not-split", put(PRE, step("WhitespaceSplit")), "a,b")
file("bert", "digit-runs-isolated", append(PRE, step("Digits", individual_digits=False)), "a1")
file("bert", "symbols-isolated", append(PRE, split(r"\p{S}")), "a€")

section("regex", "pre-tokenizer")
file("gpt2", "contraction-ll-lost", in_pattern("|'ll", ""), "I'll")
file("gpt2", "contraction-d-lost", in_pattern("|'d", ""), "I'd")
file("gpt2", "contractions-ignore-case", in_pattern("'s|'t|'re|'ve|'m", "(?i:'s|'t|'re|'ve|'m)"), "'The")
file("gpt2", "curly-contraction-gained", in_pattern("'s|", "['’]s|"), "’some")
file("gpt2", "lookahead-lost", in_pattern(r"\s+(?!\S)|", ""), "a  b")
file("gpt2", "digits-at-most-3", in_pattern(r" ?\p{N}+", r" ?\p{N}{1,3}"), " 2019")
file("gpt2", "space-before-digits-lost", in_pattern(r" ?\p{N}+", r"\p{N}+"), " 1")
file("gpt2", "lookahead-misses-the-end", in_pattern(r"(?!\S)", r"(?=\s)"), "a\n\n")
file("gpt2", "marks-as-letters", in_pattern(r"\p{L}", r"[\p{L}\p{M}]"), "a\u0301's")
file("gpt2", "letters-at-most-24", in_pattern(r" ?\p{L}+", r" ?\p{L}{1,24}"), "a" * 23 + "the")
file("gpt2", "underscore-as-letter", in_pattern(r"\p{L}", r"[\p{L}_]"), "._")
file("gpt2-llama3", "contractions-keep-case", in_pattern("(?i:", "(?:"), "'The")
file("gpt2-llama3", "digits-at-most-4", in_pattern("{1,3}", "{1,4}"), "2019")
file(
    "gpt2-llama3",
    "digits-from-the-right",
    in_pattern("{1,3}", r"{1,3}(?=(?:\p{N}{3}){0,20}(?!\p{N}))"),
    "2019",
)
file(
    "gpt2-llama3", "newlines-after-punctuation-lost", in_pattern(r"+[\r\n]*", "+"), ".\n\n\xa0\n", ".\n\xa0\n"
)
file("gpt2-llama3", "newline-runs-lost", in_pattern(r"\s*[\r\n]+|", ""), "a\n\nb")
file("gpt2-qwen", "space-before-punctuation-lost", in_pattern("| ?[^", "|[^"), " (")
file("gpt2-qwen", "one-punctuation-mark", in_pattern(r"\p{N}]+[", r"\p{N}]["), "...")
