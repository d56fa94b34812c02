"""Faults of black-box ports, each with its true cause and the inputs on which it shows.

The faults and their labels are model-written, without sight of the diagnosis code. They are what a port
could plausibly get wrong, not a sample of published bugs.

A word is a pre-token. In a label about encoding, text means text outside matched added tokens, and a fault
that only moves a word's edge shows just where the model would otherwise have made other tokens.
"""

import re
from collections.abc import Callable
from itertools import pairwise

from bench.mutation.edits import (
    GPT2,
    Spec,
    append,
    byte_level,
    chain,
    drop,
    flag,
    in_pattern,
    metaspace,
    prepend,
    put,
    replace,
    split,
    step,
)
from bench.mutation.own_models import BYTE_OF, bpe, by_words, cached, rewriting, unigram, wordpiece
from bench.mutation.plan import IdsOf, Table
from bench.mutation.port import SYMBOL_OF, Call, Model, Quirk

TABLE = Table()
section, fault = TABLE.section, TABLE.labelled


def _sub(pattern: str, replacement: str) -> Callable[[str], str]:
    return lambda text: re.sub(pattern, replacement, text)


def parses(call: Call) -> bool:
    return call.parse_special


section("normalizer", "normalizer")
fault(
    "bert.only-ascii-lowercased",
    Quirk(
        loaded=chain(put("normalizer/lowercase", False), put("normalizer/strip_accents", True)),
        model=rewriting(wordpiece, lambda word: word.encode().lower().decode()),
    ),
    "Москва",
    cause="Lowercasing is C's tolower on bytes, so it changes only A to Z.",
    when="A word that would be known has a capital that is not ASCII once its accents are stripped.",
)
fault(
    "bert.lowercased-in-turkish-locale",
    Quirk(loaded=prepend("normalizer", replace("I", "ı"))),
    "It",
    cause="Lowercasing uses a Turkish default locale, in which I becomes the dotless ı.",
    when="A word that would be known has an ASCII capital I.",
)
fault(
    "bert.only-latin-marks-stripped",
    Quirk(
        loaded=chain(
            put("normalizer/strip_accents", False),
            append("normalizer", step("NFD"), replace("[\u0300-\u036f]", "")),
        )
    ),
    "が",
    cause="Accent stripping removes the range U+0300 to U+036F rather than every nonspacing mark.",
    when="After NFD the text has a nonspacing mark outside that range, such as a kana voicing mark.",
)
fault(
    "bert.astral-han-not-spaced",
    Quirk(
        loaded=put("normalizer/handle_chinese_chars", False),
        text=_sub("[\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff]", r" \g<0> "),
    ),
    "a\U00020000b",
    cause="The test for Chinese characters looks at UTF-16 units, so ideographs above U+FFFF get no spaces.",
    when="A Han ideograph above U+FFFF touches another one, or any other character of a word.",
)
fault(
    "bert.whitespace-tested-before-controls",
    Quirk(text=_sub("[\v\f\x85]", " ")),
    "a\fb",
    cause="Cleaning tests for whitespace before control characters, so those that are both become spaces.",
    when="A vertical tab, a form feed or U+0085 stands between two characters of a word.",
)
fault(
    "t5.charsmap-by-code-point",
    # The charsmap removes U+0001, and no entry matches across it.
    Quirk(text=_sub("[^\0-\x7f]", "\x01\\g<0>\x01")),
    "e\u0301",
    cause="The precompiled charsmap is looked up one code point at a time rather than by grapheme.",
    when="A grapheme of several code points and under six bytes, such as e U+0301, is or starts with a key.",
)
fault(
    "t5.ascii-text-skips-charsmap",
    Quirk(only_if=lambda call: call.text.isascii(), loaded=put("normalizer", None)),
    "a\x01b",
    cause="A fast path skips the normalizer for ASCII text, though the charsmap removes control characters.",
    when="The whole input is ASCII and has a control character that the charsmap removes.",
)
fault(
    "gpt2-qwen.nfc-only-if-latin-marks",
    Quirk(only_if=lambda call: not re.search("[\u0300-\u036f]", call.text), loaded=put("normalizer", None)),
    "か\u3099",
    cause="A quick check takes any input without a mark in U+0300 to U+036F to be in NFC already.",
    when="The text is not in NFC and the whole input has no character in that range.",
)

section("whitespace", "normalizer")
fault(
    "mistral.prefix-added-before-specials-are-cut",
    Quirk(loaded=drop("normalizer/normalizers/0"), text=lambda text: text and f" {text}"),
    "a</s>b",
    cause="The prefix space is added once to the whole input rather than to each stretch between specials.",
    when="Specials are parsed, and one of them starts the input or is followed by ordinary text.",
)


def _reads_first_character(text: str) -> str:
    if re.search("(?<![^ \t\r\n])[\u0300-\u036f]+(?![^ \t\r\n])", text):
        raise IndexError("index 0 out of bounds for length 0")
    return text


section("limits", "normalizer")
fault(
    "bert.word-of-accents-throws",
    Quirk(text=_reads_first_character),
    "a \u0301 b",
    cause="The port reads the first character of a word that accent stripping has left empty.",
    when="Only marks in U+0300 to U+036F stand between two spaces, tabs, line ends or ends of the input.",
)

CONTRACTIONS = "'s|'t|'re|'ve|'m|'ll|'d"
OTHER = r"[^\s\p{L}\p{N}]"
_INSIDE_RANGES = (
    r"\x{3401}-\x{4dbe}\x{4e01}-\x{9ffe}\x{ac01}-\x{d7a2}\x{17001}-\x{187f6}\x{20001}-\x{2a6de}"
    r"\x{2a701}-\x{2ee5c}\x{30001}-\x{323ae}"
)


def _cut_after_blocks(text: str) -> list[str]:
    data = text.encode()
    cuts = [at for at in range(64, len(data), 64) if data[at - 1] == 32 and data[at : at + 1].isalpha()]
    return [data[start:end].decode() for start, end in pairwise([0, *cuts, len(data)])]


section("regex", "pre-tokenizer")
fault(
    "gpt2.contraction-needs-word-end",
    Quirk(loaded=in_pattern(CONTRACTIONS, rf"(?:{CONTRACTIONS})(?!\p{{L}})")),
    "'sup",
    cause="The splitter accepts a contraction only if no letter follows it.",
    when="A word starts with an apostrophe and s, t, re, ve, m, ll or d, and a letter comes next.",
)
fault(
    "roberta.contraction-missed-at-the-end",
    Quirk(loaded=in_pattern(CONTRACTIONS, rf"(?:{CONTRACTIONS})(?!\z)")),
    "it's",
    cause="The splitter's bounds check for contractions is off by one and wants a further character.",
    when="A contraction such as 's ends the input or comes right before a matched added token.",
)
fault(
    "gpt2.only-a-space-is-given-back",
    Quirk(loaded=in_pattern(r"\s+(?!\S)", r"\s+(?= \S)")),
    "a\n\nb",
    cause="In place of the lookahead, a whitespace run gives up its last character only if that is a space.",
    when="A run of two or more whitespace characters ends in one other than a space, and text follows.",
)
fault(
    "gpt2.punctuation-stops-at-contraction",
    Quirk(loaded=in_pattern(f"{OTHER}+", f"{OTHER}(?:(?!{CONTRACTIONS}){OTHER})*")),
    "('some')",
    cause="The splitter looks for contractions at every character, even inside a run of punctuation.",
    when="Punctuation or a symbol is followed by an apostrophe and s, t, re, ve, m, ll or d.",
)
fault(
    "gpt2.high-bytes-are-letters",
    Quirk(
        loaded=chain(
            in_pattern(r"\p{L}", r"[a-zA-Z\x{80}-\x{10ffff}]"),
            in_pattern(r"\p{N}", "[0-9]"),
            in_pattern(r"\s", r"[\t-\r ]"),
            in_pattern(r"\S", r"[^\t-\r ]"),
        )
    ),
    '…"',
    cause="The splitter classifies bytes with a table in which every byte from 0x80 is a letter.",
    when="A non-ASCII character that is no letter touches a letter, ASCII punctuation or whitespace.",
)
fault(
    "gpt2.unicode-data-ranges-not-expanded",
    Quirk(loaded=in_pattern(r"\p{L}", rf"[\p{{L}}&&[^{_INSIDE_RANGES}]]")),
    "中's",
    cause="The table of letters was made from UnicodeData.txt without filling in its First and Last ranges.",
    when="A Han, Hangul or Tangut character inside such a range touches punctuation or another letter.",
)
fault(
    "gpt2-llama3.whitespace-ends-at-first-newlines",
    Quirk(loaded=in_pattern(r"\s*[\r\n]+", r"[^\S\r\n]*[\r\n]+")),
    "a\n\xa0\nb",
    cause="The splitter ends a whitespace word at its first run of line ends rather than at its last.",
    when="Other whitespace stands between two line ends, as in a line that has only a no-break space.",
)

section("pre-tokenizer", "pre-tokenizer")
fault(
    "smollm2.only-ascii-digits-isolated",
    Quirk(loaded=put("pre_tokenizer/pretokenizers/0", split("[0-9]"))),
    "a ½ ²",
    cause="The Digits stage isolates 0 to 9 rather than every numeric character.",
    when="A numeric character that is not ASCII follows whitespace or touches another one.",
)
fault(
    "gpt2.space-not-carried-between-blocks",
    Quirk(chunks=_cut_after_blocks),
    "a" * 63 + " the",
    cause="The SIMD splitter does not carry a leading space from one 64-byte block to letters in the next.",
    when="A space is the last byte of a 64-byte block of the input, and an ASCII letter follows it.",
)
fault(
    "bert.underscore-is-not-punctuation",
    # Cleaning has removed private-use characters by then, so one can carry the underscore to the model.
    Quirk(
        loaded=append("normalizer", replace("_", "\ue000")),
        model=rewriting(wordpiece, lambda word: word.replace("\ue000", "_")),
    ),
    "snake_case",
    cause="The splitter takes the underscore for a word character, as \\w does, and not for punctuation.",
    when="An underscore touches another underscore or any other character of a word.",
)


def _crlf_kept_whole(spec: Spec) -> None:
    pattern = GPT2.replace(r"\s+(?!\S)", r"\s+(?!\S)(?!(?<=\r)\n)")
    spec["pre_tokenizer"]["pretokenizers"][1:] = byte_level(pattern)["pretokenizers"]


section("host-strings", "pre-tokenizer")
fault(
    "smollm2.crlf-is-one-character",
    Quirk(loaded=_crlf_kept_whole),
    "a\r\nb",
    cause="The splitter steps back through whitespace by Swift Characters, of which CR LF is one.",
    when="A run of whitespace ends in CR LF, and a character that is not numeric follows.",
)


def _longest_match(spec: Spec) -> Model:
    vocab = spec["vocab"]
    prefixes = {piece[:end] for piece in vocab for end in range(1, len(piece) + 1)}

    @cached
    def encode(word: str) -> list[int]:
        ids, start = [], 0
        while start < len(word):
            end = start + 1
            while end < len(word) and word[start : end + 1] in prefixes:
                end += 1
            while word[start:end] not in vocab:
                end -= 1
            ids.append(vocab[word[start:end]])
            start = end
        return ids

    return encode


def _hash_code(word: str) -> int:
    code = 0
    for character in word:
        code = (31 * code + ord(character)) & 0xFFFFFFFF
    return code


def _looked_up_by_hash(spec: Spec) -> Model:
    vocab, merge = spec["vocab"], bpe(spec)
    by_hash = {_hash_code(piece): piece for piece in sorted(vocab, key=vocab.get, reverse=True)}

    @cached
    def encode(word: str) -> list[int]:
        found = by_hash.get(_hash_code(word), word)
        return merge(word) if found == word else [vocab[found]]

    return encode


def _looked_up_packed(spec: Spec) -> Model:
    vocab, merge = spec["vocab"], bpe(spec)

    def encode(word: str) -> list[int]:
        key = word.rstrip(chr(SYMBOL_OF[0]))
        return [vocab[key]] if key != word and len(word) <= 8 and key in vocab else merge(word)

    return encode


@cached
def _in_modified_utf8(word: str) -> str:
    units = memoryview(word.translate(BYTE_OF).encode("latin-1").decode().encode("utf-16")).cast("H")[1:]
    data = "".join(map(chr, units)).encode(errors="surrogatepass").replace(b"\0", b"\xc0\x80")
    return data.decode("latin-1").translate(SYMBOL_OF)


section("model", "model")
fault(
    "gpt2.ties-merge-rightmost",
    Quirk(model=lambda spec: bpe(spec, rightmost=True)),
    "zzz",
    cause="The merge queue breaks ties of rank towards the right rather than the left.",
    when="The best pair overlaps itself in a word, as in an odd run of one character or token.",
)
fault(
    "roberta.longest-match-for-bpe",
    Quirk(model=_longest_match),
    " tokenizers reinterpreting unbelievably antidisestablishment",
    cause="The model takes the longest token at each place and does not use the merges.",
    when="Merging a word by rank gives, at some place, a token other than the longest that fits there.",
)
fault(
    "mistral.stale-queue-entries-trusted",
    Quirk(model=lambda spec: by_words(bpe(spec, trusts_queue=True))),
    "tokenizers reinterpreting the antidisestablishment",
    cause="A queued merge whose pair has changed is not discarded if the new pair there can merge too.",
    when="Such a new pair, merged at the old pair's turn, takes a symbol from a merge that outranks it.",
)
fault(
    "mistral.first-symbol-not-requeued",
    Quirk(model=lambda spec: by_words(bpe(spec, lowest_left=1), bpe(spec))),
    "Hello",
    cause="After a merge, the pair on its left is queued if prev > 0, where the test should be prev >= 0.",
    when="The first symbol of a stretch of text has to merge with a symbol that was made after it.",
)
fault(
    "gpt2.words-looked-up-by-hash-alone",
    Quirk(model=_looked_up_by_hash),
    "Aa",
    cause="A whole-word shortcut finds tokens by Java's 31-based string hash and never compares the keys.",
    when="A word has the hash of a token and is not the first token with that hash, as with Aa and BB.",
)
fault(
    "gpt2.short-words-packed-without-length",
    Quirk(model=_looked_up_packed),
    "!\0",
    cause="A whole-word shortcut packs words into zero-padded 64-bit keys that do not hold the length.",
    when="A word of at most 8 bytes is one token that does not end in NUL, followed by one or more NULs.",
)
fault(
    "t5.pieces-searched-to-16-bytes",
    Quirk(model=lambda spec: unigram(spec, longest_bytes=16)),
    "responsibilities administration",
    cause="The lattice search takes SentencePiece's limit of 16 characters a piece for 16 bytes.",
    when="The best segmentation has a piece of over 16 bytes, of which the space marker is three.",
)
fault(
    "t5.unknowns-not-fused",
    Quirk(model=lambda spec: unigram(spec, fuses=False)),
    "中国",
    cause="The Unigram model gives an unknown id for each unknown character and does not fuse them.",
    when="Two characters that no piece covers are next to each other in a normalized word.",
)
fault(
    "bert.pieces-kept-before-unknown",
    Quirk(model=lambda spec: wordpiece(spec, keeps_start=True)),
    "snow\u2603",
    cause="When WordPiece fails inside a word, it adds [UNK] without taking back the pieces before it.",
    when="A word of at most 100 characters starts with a piece and later has a place where none matches.",
)
fault(
    "bert.trie-does-not-back-up",
    Quirk(model=lambda spec: wordpiece(spec, backs_up=False)),
    "governmen",
    cause="The WordPiece trie is walked as far as it goes, with no return to the last token passed.",
    when="At the start of some piece, the longest text that begins a token is not itself a token.",
)

section("bytes", "model")
fault(
    "gpt2.words-in-modified-utf8",
    Quirk(model=rewriting(bpe, _in_modified_utf8)),
    "😀",
    cause="Words reach the model in JNI's modified UTF-8, with surrogates encoded apart and NUL as C0 80.",
    when="The text has a NUL or a character above U+FFFF.",
)
fault(
    "mistral.byte-names-not-padded",
    Quirk(encoded=lambda ids: [0 if 3 <= each < 19 else each for each in ids]),
    "a\nb",
    cause="Byte fallback formats names without a leading zero, so it misses <0x0A> and its like.",
    when="The text has a NUL, a tab or a line feed, the bytes below 16 that need the fallback.",
)


def _one_id_a_character(spec: Spec) -> Model:
    model = by_words(bpe(spec))
    return lambda word: model(word)[: len(word)]


def _read_in_blocks(text: str) -> str:
    data = text.encode()
    return "".join(data[at : at + 8192].decode(errors="replace") for at in range(0, len(data), 8192))


section("limits", "model")
fault(
    "bert.word-limit-counts-bytes",
    Quirk(model=lambda spec: wordpiece(spec, length=lambda word: len(word.encode()))),
    "я" * 51,
    cause="The limit of 100 characters a word is applied to the word's length in UTF-8 bytes.",
    when="A normalized word that would be known has at most 100 characters and more than 100 bytes.",
)
fault(
    "smollm2.words-cut-at-255-bytes",
    Quirk(model=rewriting(bpe, lambda word: word[:255])),
    "=" * 256,
    cause="Each word is copied into a C string of 256 bytes, and what does not fit is lost.",
    when="A word has more than 255 bytes.",
)
fault(
    "mistral.room-for-one-id-a-character",
    Quirk(model=_one_id_a_character),
    "\U00013000",
    cause="The id buffer has one place for each character, which byte fallback can exceed.",
    when="A stretch of text between specials needs more ids than it has characters, prefix space included.",
)

section("limits", "normalizer")
fault(
    "gpt2-qwen.input-decoded-in-8192-byte-blocks",
    Quirk(text=_read_in_blocks),
    "a " * 4095 + "中",
    cause="The input is read in blocks of 8192 bytes, and each is decoded from UTF-8 alone.",
    when="A character of several bytes lies across a multiple of 8192 bytes of the input.",
)

END = "<|endoftext|>"
_CHAT_MARK = r"<\|(?:endoftext|im_start|im_end)\|>"
SMOLLM2_SPECIAL = (
    rf"{_CHAT_MARK}|<(?:repo_?name|file_sep|filename|gh_stars|issue_(?:start|comment|closed)"
    r"|jupyter_(?:start|text|code|output|script)|empty_output)>"
)


def missing(find: Callable[[str], list[int]]) -> Quirk:
    """The specials that start at these places stay text: they are cut where a word ends anyway."""

    def chunks(text: str) -> list[str]:
        cuts = [at + (2 if text[at + 1] == "|" else 1) for at in find(text)]
        return [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]

    return Quirk(chunks=chunks)


def _repeated(text: str) -> list[int]:
    first: dict[str, int] = {}
    found = re.finditer(SMOLLM2_SPECIAL, text)
    return [each.start() for each in found if first.setdefault(each[0], each.start()) != each.start()]


def _after_false_start(text: str) -> list[int]:
    attempt = "|".join([re.escape(END), *(f"{re.escape(END[:end])}." for end in range(12, 0, -1))])
    seen = {each.start() for each in re.finditer(attempt, text, re.DOTALL)}
    return [each.start() for each in re.finditer(re.escape(END), text) if each.start() not in seen]


def _last(text: str) -> list[int]:
    return [len(text) - len(each) for each in (END, "<|begin_of_text|>", "<|eot_id|>") if text.endswith(each)]


def _slices_at_brackets(text: str) -> str:
    if re.search(rb"(?s)<.{12}[\x80-\xbf]", text.encode()):
        raise ValueError("byte index is not a char boundary")
    return text


section("added-tokens", "added-tokens")
fault(
    "smollm2.only-first-occurrence-matched",
    missing(_repeated),
    "<|im_end|>a<|im_end|>",
    cause="Each special token is searched for once, so its later occurrences stay ordinary text.",
    when="Specials are parsed, and the input has the same one more than once.",
)
fault(
    "gpt2.matcher-does-not-restart",
    missing(_after_false_start),
    f"<{END}",
    cause="After a partial match of a special token, the matcher skips the character that did not fit.",
    when="Specials are parsed, and one directly follows an unfinished match of it, such as a single <.",
)
fault(
    "gpt2-llama3.special-missed-at-the-end",
    missing(_last),
    "a<|eot_id|>",
    cause="The matcher of special tokens checks start + length < size, where it should allow equality.",
    when="Specials are parsed, and one of them ends the input.",
)
fault(
    "roberta.lstrip-takes-one-space",
    Quirk(only_if=parses, loaded=flag("<mask>", lstrip=False), text=_sub(" <mask>", "<mask>")),
    "a  <mask>",
    cause="An added token's lstrip takes one optional space rather than all the whitespace before it.",
    when="Specials are parsed, and <mask> follows whitespace that is not exactly one space.",
)
fault(
    "gpt2-llama3.blank-stretches-dropped",
    Quirk(
        only_if=parses,
        text=_sub(
            r"(?:\A|(<\|(?:endoftext|begin_of_text|eot_id)\|>))[\t-\r ]+"
            r"(?=<\|(?:endoftext|begin_of_text|eot_id)\|>|(?(1)\Z|(?!)))",
            r"\1",
        ),
    ),
    "<|eot_id|>\n<|eot_id|>",
    cause="After a split at special tokens, the filter for empty stretches trims them before it tests them.",
    when="Specials are parsed, and only ASCII whitespace is between two of them, or one and either end.",
)
fault(
    "gpt2.slice-inside-a-character-throws",
    Quirk(only_if=parses, text=_slices_at_brackets),
    "<b>中国中国",
    cause="At each < the matcher slices off the special token's 13 bytes, heedless of character boundaries.",
    when="Specials are parsed, and the place 13 bytes on from a < is inside a character.",
)


def _in_windows(ids: list[int]) -> list[int]:
    first, *inner, last = ids
    return [each for at in range(0, len(inner) or 1, 510) for each in (first, *inner[at : at + 510], last)]


section("bos-eos", "post-processor")
fault(
    "t5.eos-not-added-after-eos",
    Quirk(
        only_if=lambda call: call.add_special,
        encoded=lambda ids: ids[:-1] if ids[-2:] == [1, 1] else ids,
    ),
    "a</s>",
    cause="The post-processor adds </s> only if the ids do not end with it already.",
    when="Specials are added, and the text's own last token is </s>.",
)
fault(
    "roberta.specials-around-every-window",
    Quirk(only_if=lambda call: call.add_special, encoded=_in_windows),
    " a" * 511,
    cause="Long input is post-processed in windows of 510 ids, each of which gets its own <s> and </s>.",
    when="Specials are added, and the text has more than 510 ids.",
)


def _without_last_bytes(ids: list[int]) -> list[int]:
    end = len(ids)
    while end and 3 <= ids[end - 1] < 259:
        end -= 1
    return ids[:end]


section("ids", "decoder")
fault(
    "smollm2.ids-decoded-as-signed-shorts",
    Quirk(ids=lambda ids: [each for each in ids if each < 32768]),
    ["ectable"],
    cause="Ids to decode are held in signed 16-bit integers, and those that turn negative are skipped.",
    when="An id to decode is 32768 or more.",
)

section("decoding", "decoder")
fault(
    "mistral.last-bytes-not-flushed",
    Quirk(ids=_without_last_bytes),
    IdsOf("a\n"),
    cause="Byte tokens are buffered until another token comes, and the buffer is not flushed at the end.",
    when="The last id to decode is a byte token.",
)
fault(
    "mistral.one-space-marker-replaced",
    Quirk(loaded=put("decoder/decoders/0", replace(r"\A▁", " "))),
    IdsOf("a    b"),
    cause="The decoder uses JavaScript's replace, which changes only the first space marker of a token.",
    when="A token to decode has more than one space marker.",
)
fault(
    "t5.first-character-always-removed",
    Quirk(loaded=put("decoder", metaspace("never")), decoded=lambda text: text[1:]),
    ["ing"],
    cause="The decoder removes the prefix space by cutting the first character, whatever it is.",
    when="The first token that is not skipped does not start with the space marker.",
)
fault(
    "gpt2-qwen.added-tokens-through-byte-table",
    Quirk(ids=lambda ids: [each for each in ids if each not in (50263, 50264)]),
    ["a", "\t\t"],
    cause="Added tokens are decoded through the byte-level table, which drops characters that it lacks.",
    when="An id to decode is one of the added tokens made of tabs.",
)
