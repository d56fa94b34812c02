"""Held-out faults of black-box ports, in the form of `labelled_quirks` and with its terms.

The faults and their labels are model-written, without sight of the diagnosis. They are here to measure it, so
nothing may be tuned on them. Their mix is a model's estimate of what the issue trackers of ports hold, not a
sample of published bugs.
"""

import re
import unicodedata
from functools import cache

from bench.mutation.edits import (
    GPT2,
    LLAMA3,
    Spec,
    append,
    chain,
    change,
    drop,
    flag,
    in_pattern,
    keep_merges,
    metaspace,
    prepend,
    put,
    replace,
    sequence,
    split,
    step,
    template,
    use_pattern,
)
from bench.mutation.labelled_quirks import CONTRACTIONS, END, SMOLLM2_SPECIAL, missing
from bench.mutation.own_models import BYTE_OF, bpe, by_words, byte_ids, cached
from bench.mutation.plan import IdsOf, Table
from bench.mutation.port import Model, Quirk
from bench.mutation.quirks import ASTRAL

TABLE = Table()
section, fault = TABLE.section, TABLE.labelled


section("normalizer", "normalizer")
fault(
    "bert.null-strip-accents-read-as-false",
    Quirk(loaded=put("normalizer/strip_accents", False)),
    "café",
    cause="A null strip_accents is read as false, where it means that accents go if the text is lowercased.",
    when="A word that would be known has a nonspacing mark or a character that NFD decomposes.",
)
fault(
    "bert.accents-stripped-after-nfkd",
    Quirk(loaded=prepend("normalizer", step("NFKD"))),
    "wait…",
    "ﬁne",
    cause="The text is decomposed for accent stripping with NFKD rather than NFD.",
    when="The text has a character with a compatibility decomposition, such as an ellipsis or a ligature.",
)
fault(
    "bert.spacing-marks-stripped-too",
    Quirk(loaded=append("normalizer", replace(r"\p{M}", ""))),
    "भारत",
    cause="Accent stripping removes every mark of category M rather than only the nonspacing ones.",
    when="After NFD the text has a spacing or enclosing mark, such as most Indic vowel signs.",
)
fault(
    "t5.nfkc-stands-in-for-charsmap",
    Quirk(loaded=put("normalizer", step("NFKC"))),
    "a\u200bb",
    cause="The port does not read the precompiled charsmap and applies the host's NFKC in its place.",
    when="The charsmap and NFKC differ on the text, as on control and zero-width characters or U+FFFD.",
)
fault(
    "gpt2-qwen.converter-leaves-out-normalizer",
    Quirk(loaded=put("normalizer", None)),
    "cafe\u0301",
    cause="The converter takes byte-level BPE to have no normalizer, so the file's NFC is never applied.",
    when="The text is not in NFC.",
)

section("whitespace", "normalizer")
fault(
    "mistral.extra-spaces-removed-by-default",
    Quirk(text=lambda text: re.sub(" {2,}", " ", text).strip(" ")),
    "a  b",
    cause="The converter leaves SentencePiece's remove_extra_whitespaces at its default, which is on.",
    when="The input starts or ends with a space, or has two in a row.",
)

section("whitespace", "pre-tokenizer")
fault(
    "t5.trailing-whitespace-becomes-a-marker",
    Quirk(
        loaded=chain(append("normalizer", replace(r"\s+", " ")), put("pre_tokenizer", metaspace("always")))
    ),
    "a ",
    cause="For want of WhitespaceSplit, a run of whitespace becomes a space marker even if no word follows.",
    when="After normalization, whitespace ends the input or comes right before a matched special token.",
)

section("regex", "pre-tokenizer")
fault(
    "gpt2-llama3.unknown-pattern-falls-back-to-gpt2",
    Quirk(loaded=use_pattern(GPT2)),
    "in 2024",
    cause="The port does not recognise the file's pre-tokenizer and splits with GPT-2's pattern instead.",
    when="The two patterns cut the text differently, as at a space before a digit or in a long number.",
)
fault(
    "gpt2-qwen.digits-grouped-as-in-cl100k",
    Quirk(loaded=use_pattern(LLAMA3)),
    "42",
    cause="The port reuses the pattern of cl100k, which takes up to three digits where the file takes one.",
    when="Two numeric characters are next to each other.",
)
fault(
    "roberta.lookahead-removed-for-re2",
    Quirk(loaded=in_pattern(r"\s+(?!\S)|", "")),
    "a  b",
    cause="The rule with a lookahead was deleted for RE2, so a run of whitespace keeps its last character.",
    when="A run of two or more whitespace characters is followed by other text.",
)
fault(
    "gpt2.pattern-compiled-ignoring-case",
    Quirk(loaded=in_pattern(CONTRACTIONS, f"(?i:{CONTRACTIONS})")),
    "O'Donnell",
    cause="The pattern is compiled with the flag that ignores case, which GPT-2's contractions do not have.",
    when="A word starts with an apostrophe and s, t, re, ve, m, ll or d with a capital, and letters follow.",
)
fault(
    "roberta.contraction-d-left-out",
    Quirk(loaded=in_pattern("|'d", "")),
    "I'd",
    cause="The splitter's list of contractions lacks 'd.",
    when="An apostrophe that follows neither a space nor punctuation is followed by a small d.",
)


def _digits_last(steps: list[Spec]) -> list[Spec]:
    digits, to_bytes = steps
    return [split(GPT2), digits, to_bytes | {"use_regex": False}]


section("pre-tokenizer", "pre-tokenizer")
fault(
    "smollm2.digits-isolated-after-the-pattern",
    Quirk(loaded=change("pre_tokenizer/pretokenizers", _digits_last)),
    "a    1",
    cause="The two pre-tokenizers run in the wrong order, with digits isolated after the byte-level pattern.",
    when="Two or more whitespace characters come right before a numeric character.",
)
fault(
    "gpt2.prefix-space-read-from-the-decoder",
    Quirk(loaded=put("pre_tokenizer/add_prefix_space", True)),
    "Hello",
    cause="The port reads add_prefix_space from the decoder's ByteLevel, where it is true, and adds a space.",
    when="The input, or a stretch of it after a special token, starts with text other than a space.",
)
fault(
    "bert.every-symbol-is-punctuation",
    Quirk(loaded=change("pre_tokenizer", lambda old: sequence("pre_tokenizer", old, split(r"\p{S}")))),
    "20°C",
    cause="The splitter isolates every symbol of category S, though only those of ASCII are punctuation.",
    when="A symbol that is not ASCII, such as ° or an emoji, touches another character of a word.",
)
fault(
    "bert.punctuation-runs-kept-whole",
    Quirk(
        loaded=put(
            "pre_tokenizer",
            sequence("pre_tokenizer", step("WhitespaceSplit"), split(r"[\p{P}!-/:-@\[-`{-~]+")),
        )
    ),
    "what?!",
    cause="The splitter cuts off a run of punctuation as one word rather than each of its characters.",
    when="Two punctuation characters, ASCII symbols included, are next to each other.",
)


def _whole_scores(vocab: list[tuple[str, float]]) -> list[tuple[str, float]]:
    return [(piece, float(int(score))) for piece, score in vocab]


section("loading", "model")
fault(
    "gpt2-llama3.ignore-merges-not-read",
    Quirk(loaded=put("model/ignore_merges", False)),
    " gazed",
    cause="The port does not know ignore_merges, so it merges even a word that is in the vocabulary whole.",
    when="A word is a token that its merges do not make.",
)
fault(
    "smollm2.hash-merges-taken-for-comments",
    Quirk(loaded=keep_merges(lambda merge: not merge.startswith("#"))),
    "## Title",
    cause="To skip the #version header, the reader of merges.txt skips every line that starts with #.",
    when="A word needs a merge whose left part starts with #, as a Markdown heading does.",
)
fault(
    "mistral.merge-lines-lose-carriage-return",
    Quirk(loaded=keep_merges(lambda merge: not merge.endswith("\r"))),
    "a;\r\nb",
    cause="Merges are read line by line with CR LF as a line end, which spoils those that end in CR.",
    when="The right answer has a token of several characters that ends in a carriage return.",
)
fault(
    "t5.scores-parsed-in-comma-locale",
    Quirk(loaded=change("model/vocab", _whole_scores)),
    "describ chall recogn",
    cause="Scores are parsed by strtod in a locale with a decimal comma, so they lose their fractions.",
    when="Another segmentation of a word beats or ties the best once each score is cut to a whole number.",
)

fault(
    "roberta.first-merge-skipped-as-header",
    Quirk(loaded=drop("model/merges/0")),
    "in the town",
    cause="The loader skips the first merge as the header of merges.txt, which tokenizer.json does not have.",
    when="A word needs the first merge, that of a space and t.",
)


@cache
def _marked_character() -> re.Pattern[str]:
    points = (*range(0x20000), *range(0xE0100, 0xE01F0))
    marks = "".join(chr(point) for point in points if unicodedata.category(chr(point))[0] == "M")
    return re.compile(f"([^\0-\x1f][{marks}]+)")


def _marks_stay_with_their_base(spec: Spec) -> Model:
    vocab, merge, marked = spec["vocab"], by_words(bpe(spec)), _marked_character()

    def encode(word: str) -> list[int]:
        ids: list[int] = []
        for at, part in enumerate(marked.split(word)):
            if at % 2:
                ids += [vocab[part]] if part in vocab else byte_ids(spec, part.encode())
            else:
                ids += merge(part)
        return ids

    return encode


section("host-strings", "model")
fault(
    "mistral.symbols-are-composed-sequences",
    Quirk(model=_marks_stay_with_their_base),
    "ที่นี่",
    cause="BPE starts from characters with their marks, not code points, and these fall back to bytes.",
    when="A character is followed by a combining mark, as in Thai, Hindi or an emoji with U+FE0F.",
)


def _leftmost_pair_first(spec: Spec) -> Model:
    vocab, merges = spec["vocab"], {tuple(merge.split(" ")) for merge in spec["merges"]}

    @cached
    def encode(word: str) -> list[int]:
        symbols: list[str] = []
        for symbol in word:
            while symbols and (symbols[-1], symbol) in merges:
                symbol = symbols.pop() + symbol
            symbols.append(symbol)
        return [vocab[each] for each in symbols]

    return encode


section("model", "model")
fault(
    "gpt2.leftmost-pair-merged-first",
    Quirk(model=_leftmost_pair_first),
    " tokenizers reinterpreting",
    cause="The merge loop takes the first pair that has a rank rather than the pair with the lowest rank.",
    when="In a word, a pair that can merge stands to the left of an overlapping one that outranks it.",
)
fault(
    "mistral-unk.unknown-characters-dropped",
    Quirk(model=lambda spec: by_words(bpe(spec))),
    "a\nb",
    cause="A symbol that is not in the vocabulary is skipped rather than given the id of <unk>.",
    when="The text has a character that is no token, such as a line feed.",
)

_PRINTABLE = [*range(0x21, 0x7E), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_UNPRINTABLE = [byte for byte in range(256) if byte not in _PRINTABLE]
_SYMBOL_WITHOUT_TILDE = {byte: 256 + at for at, byte in enumerate(_UNPRINTABLE)}


def _byte_table_without_tilde(spec: Spec) -> Model:
    merge = bpe(spec)
    return lambda word: merge(word.translate(BYTE_OF).translate(_SYMBOL_WITHOUT_TILDE))


section("bytes", "model")
fault(
    "gpt2.byte-table-range-excludes-tilde",
    Quirk(model=_byte_table_without_tilde),
    "~",
    cause="The encoder's byte table ends its printable range before ~, which shifts the later stand-ins.",
    when="The text has a byte from 0x7E to 0xA0, or 0xAD, as a tilde and most text beyond Latin-1 do.",
)
fault(
    "mistral.fallback-id-is-the-byte",
    Quirk(encoded=lambda ids: [each - 3 if 3 <= each < 259 else each for each in ids]),
    "a\nb",
    cause="Byte fallback uses the byte's value as the id and forgets the three specials before <0x00>.",
    when="The text has a character that needs the byte fallback, such as a line feed.",
)


def _without_bars(text: str) -> list[int]:
    return [each.start() for each in re.finditer(SMOLLM2_SPECIAL, text) if each[0][1] != "|"]


def _blank_added_tokens_hidden(spec: Spec) -> None:
    """They keep their ids and still decode, but get a prefix that no input has."""
    prefix = "hidden-3b9f42d6-"
    for token in spec["added_tokens"]:
        if token["content"].isspace():
            token["content"] = prefix + token["content"]
    prepend("decoder", replace(prefix, ""))(spec)


def _sentinels_reversed(ids: list[int]) -> list[int]:
    return [32000 + 32099 - each if 32000 <= each <= 32099 else each for each in ids]


section("added-tokens", "added-tokens")
fault(
    "roberta.lstrip-flag-not-read",
    Quirk(loaded=flag("<mask>", lstrip=False)),
    "It is <mask>.",
    cause="The port does not read an added token's lstrip, so the whitespace before <mask> stays as tokens.",
    when="Specials are parsed, and <mask> follows whitespace.",
)
fault(
    "t5.sentinels-numbered-upwards",
    Quirk(encoded=_sentinels_reversed, ids=_sentinels_reversed),
    "a <extra_id_0>",
    ["<extra_id_0>"],
    cause="The converter appends <extra_id_0> to <extra_id_99> in rising order, though their ids fall.",
    when="An <extra_id_N> is parsed in the input, or its id is decoded and not skipped.",
)
fault(
    "smollm2.specials-need-bars",
    missing(_without_bars),
    "<filename>a.py",
    cause="Specials are sought with a fixed pattern for <|...|>, which misses those without the bars.",
    when="Specials are parsed, and the input has one without bars, such as <filename>.",
)
fault(
    "gpt2-qwen.blank-added-tokens-not-matched",
    Quirk(loaded=_blank_added_tokens_hidden),
    "\t\ta",
    cause="The matcher is built from the added tokens that are not blank, which leaves out those of tabs.",
    when="The input has two tabs in a row.",
)

section("bos-eos", "post-processor")
fault(
    "gpt2-qwen.bos-added-by-default",
    Quirk(loaded=template(f"{END} $A")),
    "a",
    cause="With no add_bos_token in the files, the port takes it to be true and starts with <|endoftext|>.",
    when="Specials are added.",
)
fault(
    "t5.eos-id-left-at-llama-default",
    Quirk(only_if=lambda call: call.add_special, encoded=lambda ids: [*ids[:-1], 2]),
    "a",
    cause="The id of the EOS that is added stays at the port's default of 2, which here is <unk>.",
    when="Specials are added.",
)


def _as_many_bytes_as_units(text: str) -> str:
    return text.encode()[: len(text.encode("utf-16-le")) // 2].decode(errors="replace")


section("limits", "normalizer")
fault(
    "smollm2.utf16-length-passed-as-byte-count",
    Quirk(text=_as_many_bytes_as_units),
    "café au lait",
    cause="The binding passes UTF-8 bytes with the string's length in UTF-16 units, so the end is cut off.",
    when="The input has a character that is not ASCII.",
)

section("limits", "model")
fault(
    "bert.word-limit-fixed-at-200",
    Quirk(loaded=put("model/max_input_chars_per_word", 200)),
    "a" * 101,
    cause="The longest word is fixed at the 200 characters of Google's BERT and not read from the file.",
    when="A normalized word that pieces can spell has 101 to 200 characters.",
)

section("limits", "decoder")
fault(
    "gpt2-llama3.decode-buffer-of-4096-bytes",
    Quirk(decoded=lambda text: text.encode()[:4095].decode(errors="replace")),
    IdsOf(" the" * 1024),
    cause="The decoder writes into a C string of 4096 bytes, and what does not fit is lost.",
    when="The decoded text has more than 4095 bytes.",
)


def _in_one_unit(match: re.Match[str]) -> str:
    return (ord(match[0]) & 0xFFFF).to_bytes(2).decode("utf-16-be", errors="replace")


section("bytes", "decoder")
fault(
    "mistral.byte-tokens-decoded-by-name",
    Quirk(loaded=drop("decoder/decoders/1")),
    IdsOf("a\nb"),
    cause="The decoder has no ByteFallback step, so a byte token comes out as its name, such as <0x0A>.",
    when="An id to decode is a byte token.",
)
fault(
    "roberta.decoded-code-points-cast-to-char",
    Quirk(decoded=lambda text: re.sub(ASTRAL, _in_one_unit, text)),
    IdsOf("😀"),
    cause="The port's UTF-8 decoder casts each code point to a 16-bit char and makes no surrogate pairs.",
    when="The decoded text has a character above U+FFFF.",
)

section("decoding", "decoder")
fault(
    "bert.wordpiece-cleanup-not-done",
    Quirk(loaded=put("decoder/cleanup", False)),
    IdsOf("hello, world."),
    cause="The WordPiece decoder ignores cleanup and leaves the space before punctuation.",
    when="A token to decode, other than the first, starts with a full stop, a comma, ? or !.",
)
fault(
    "mistral.prefix-space-kept-in-decode",
    Quirk(loaded=drop("decoder/decoders/3")),
    IdsOf("Hello"),
    cause="The decoder joins the pieces and does not strip the space that encoding put before the text.",
    when="The first token that is not skipped starts with the space marker or is the byte of a space.",
)
fault(
    "roberta.only-bos-and-eos-skipped",
    # The flags are for the decoder alone, so every call to encode is answered rightly.
    Quirk(
        only_if=lambda _: False,
        loaded=chain(*(flag(token, special=False) for token in ("<pad>", "<unk>", "<mask>"))),
    ),
    ["a", "<pad>"],
    cause="Skipping specials in decode compares each id with those of BOS and EOS and with no others.",
    when="Specials are skipped, and an id to decode is <pad>, <unk> or <mask>.",
)
