"""More faults of black-box ports, model-written and labelled as those of `labelled_quirks` are."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from itertools import pairwise

from bench.mutation.edits import (
    GPT2,
    Spec,
    byte_level,
    chain,
    flag,
    in_pattern,
    prepend,
    put,
    replace,
    step,
    use_pattern,
)
from bench.mutation.labelled_quirks import CONTRACTIONS, END, OTHER, SMOLLM2_SPECIAL, missing, parses
from bench.mutation.own_models import BYTE_OF, bpe, by_words, cached, rewriting
from bench.mutation.plan import IdsOf, Table
from bench.mutation.port import SYMBOL_OF, Model, Quirk
from bench.mutation.quirks import ASTRAL

TABLE = Table()
section, fault = TABLE.section, TABLE.labelled


@cache
def _first_of_decomposition() -> dict[int, str]:
    """Only the characters that lose more than the nonspacing marks which BERT strips anyway."""
    forms = ((point, unicodedata.normalize("NFD", chr(point))) for point in range(0x20000))
    return {point: form[0] for point, form in forms if any(unicodedata.category(c) != "Mn" for c in form[1:])}


def _unescaped(text: str) -> str:
    meanings = {"n": "\n", "r": "\r", "t": "\t"}
    return re.sub(r"""\\([nrt'"\\])""", lambda match: meanings.get(match[1], match[1]), text)


section("normalizer", "normalizer")
fault(
    "bert.surrogates-cleaned-away",
    Quirk(loaded=prepend("normalizer", replace(ASTRAL, ""))),
    "a 😀 b",
    cause="Cleaning removes every UTF-16 unit of a category C, and surrogates are of category Cs.",
    when="The text has a character above U+FFFF that would not be removed anyway, such as an emoji.",
)
fault(
    "bert.only-cc-is-control",
    Quirk(
        loaded=chain(
            put("normalizer/clean_text", False),
            prepend("normalizer", replace(r"[\p{Cc}\x{fffd}&&[^\t\n\r]]", "")),
        )
    ),
    "co\xadoperate",
    cause="Cleaning tests for control characters with isISOControl, which knows category Cc alone.",
    when="The text has a format or private-use character, such as a soft hyphen or a zero-width space.",
)
fault(
    "bert.line-ends-cleaned-away",
    Quirk(loaded=prepend("normalizer", replace(r"[\t\n\r]", ""))),
    "a\nb",
    cause="Cleaning removes tab, line feed and carriage return along with the other control characters.",
    when="Two words, neither of them punctuation or Han, are parted only by tabs or line ends.",
)
fault(
    "bert.decomposition-keeps-first-code-point",
    Quirk(text=lambda text: text.translate(_first_of_decomposition())),
    "한국",
    cause="The NFD table holds one code point for each character, the first of its decomposition.",
    when="A character decomposes into more than a base and nonspacing marks, as a Hangul syllable does.",
)
fault(
    "t5.charsmap-in-16-bit-table",
    # No piece has a character above U+FFFF, so any that the charsmap leaves alone can stand for them all.
    Quirk(loaded=prepend("normalizer", replace(ASTRAL, "\U00013000"))),
    "𝐇𝐞𝐥𝐥𝐨",
    cause="The charsmap was converted to a table of 16-bit characters, which leaves all others unchanged.",
    when="The text has a character above U+FFFF that maps to known ones, such as a mathematical letter.",
)
fault(
    "mistral.backslash-escapes-processed",
    Quirk(text=_unescaped),
    r"a\nb",
    cause="The input is passed through the command line's processing of backslash escapes.",
    when="The input has a backslash followed by n, r, t, a quotation mark, an apostrophe or a backslash.",
)

section("whitespace", "normalizer")
fault(
    "mistral.empty-text-gets-prefix",
    Quirk(only_if=lambda call: not call.text, encoded=lambda ids: [*ids, 28705]),
    "",
    cause="The prefix space is added to the input even when that is empty.",
    when="The input is the empty string.",
)

_LETTERS_AFTER_14 = (
    "\u1c89\u1c8a\ua7cb-\ua7cd\ua7da-\ua7dc\U000105c0-\U000105f3\U00010d4a-\U00010d85\U00010ec2-\U00010ec4"
    "\U0001123f\U00011240\U00011380-\U000113d3\U00011bc0-\U00011be0\U00011f02-\U00011f33\U0001342f"
    "\U00013441-\U000143fa\U00016100-\U0001611d\U00016d40-\U00016d6c\U00018cff\U0001b132\U0001b155"
    "\U0001df25-\U0001df2a\U0001e030-\U0001e06d\U0001e4d0-\U0001e4eb\U0001e5d0-\U0001e5f0\U0002b739"
    "\U0002ebf0-\U0002ee5d\U00031350-\U000323af"
)

section("regex", "pre-tokenizer")
fault(
    "gpt2-llama3.contractions-in-two-cases",
    Quirk(loaded=in_pattern(f"(?i:{CONTRACTIONS})", f"{CONTRACTIONS}|{CONTRACTIONS.upper()}")),
    "'Really'",
    "'Very'",
    cause="For want of (?i:), the pattern lists each contraction in lower case and in upper case only.",
    when="A word starts with an apostrophe and re, ve or ll in mixed case, and more letters follow.",
)
fault(
    "gpt2-llama3.digit-count-not-reset",
    Quirk(loaded=in_pattern(r"\p{N}{1,3}", r"(?<!\p{N})\p{N}{1,3}|\p{N}+")),
    "1000000",
    cause="The splitter cuts when its count of digits equals three and does not reset the count.",
    when="A run has seven or more numeric characters.",
)
fault(
    "gpt2-qwen.digit-takes-leading-space",
    Quirk(loaded=in_pattern(r"|\p{N}|", r"| ?\p{N}|")),
    "a 1",
    cause="The rule for a digit has kept the optional leading space of GPT-2's pattern.",
    when="A space comes right before a numeric character.",
)
fault(
    "gpt2.contraction-needs-letter-before",
    Quirk(loaded=in_pattern(CONTRACTIONS, rf"(?<=\p{{L}})(?:{CONTRACTIONS})")),
    "the 1990's",
    cause="The splitter looks for a contraction only when it has just finished a run of letters.",
    when="A contraction such as 's follows a digit or whitespace other than a space, or starts a stretch.",
)
fault(
    "roberta.space-peeks-at-one-byte",
    Quirk(loaded=in_pattern(r" ?\p{L}+", r"(?: (?=[a-zA-Z]))?\p{L}+")),
    "voilà à été",
    cause="To see whether a space leads a run of letters, the splitter tests only the next byte.",
    when="A space comes right before a letter that is not ASCII.",
)
fault(
    "gpt2.other-means-punctuation-or-symbol",
    Quirk(
        loaded=chain(
            use_pattern(GPT2.replace(OTHER, r"[\p{P}\p{S}]")),
            put("pre_tokenizer/pretokenizers/0/behavior", "Removed"),
            put("pre_tokenizer/pretokenizers/0/invert", True),
        )
    ),
    "e\u0301",
    cause="The negated class is written as punctuation or symbol, so what no rule matches is lost.",
    when="The text has a mark, or a control, format, private-use or unassigned character that is no space.",
)
fault(
    "gpt2.letters-of-unicode-14",
    Quirk(loaded=in_pattern(r"\p{L}", rf"[\p{{L}}&&[^{_LETTERS_AFTER_14}]]")),
    "\U00031350's",
    cause="The table of letters is that of Unicode 14, which is older than the reference's.",
    when="A letter added in Unicode 15 or 16 touches punctuation or an older letter.",
)


def _line_ends_apart(spec: Spec) -> None:
    pattern = GPT2.replace(r"\s+(?!\S)", r"[\r\n]+(?!\S)|[^\S\r\n]+(?!\S)")
    spec["pre_tokenizer"]["pretokenizers"][1:] = byte_level(pattern)["pretokenizers"]


section("pre-tokenizer", "pre-tokenizer")
fault(
    "smollm2.line-ends-are-their-own-class",
    Quirk(loaded=_line_ends_apart),
    "if a:\n    b",
    cause="The splitter puts line ends and other whitespace in two classes and ends a run between them.",
    when="A whitespace word has both a line end and other whitespace, as before an indented line.",
)
fault(
    "bert.only-ascii-whitespace-splits",
    # No piece has a snowman, just as none has a space.
    Quirk(loaded=prepend("normalizer", replace(r"[\p{Z}&&[^ ]]", "\u2603"))),
    "a\xa0b",
    cause="The test for whitespace is C's isspace, so other spaces are taken for characters of a word.",
    when="The text has a separator that is not ASCII, such as a no-break or an ideographic space.",
)


def _with_ids(spec: Spec, ids: dict[str, int]) -> Model:
    """BPE that merges rightly and then finds other ids for these tokens."""
    return bpe({**spec, "vocab": spec["vocab"] | ids})


def _byte_tokens_win(spec: Spec) -> Model:
    vocab = spec["vocab"]
    twins = {chr(byte): vocab[f"<0x{byte:02X}>"] for byte in range(128) if chr(byte) in vocab}
    return by_words(_with_ids(spec, twins))


def _escaped_keys_missed(spec: Spec) -> Model:
    vocab = spec["vocab"]
    return _with_ids(spec, {piece: vocab["<unk>"] for piece in vocab if re.search(r'["\\]', piece)})


def _merges_by_id(spec: Spec) -> None:
    model = spec["model"]
    model["merges"].sort(key=lambda merge: model["vocab"][merge.replace(" ", "")])


section("loading", "model")
fault(
    "mistral.byte-tokens-shadow-characters",
    Quirk(model=_byte_tokens_win),
    "a;",
    cause="Byte tokens are loaded as the bytes they stand for, and of two equal keys the first id wins.",
    when="The right answer has an ordinary token that is a single ASCII character.",
)
fault(
    "roberta.vocabulary-keys-left-escaped",
    Quirk(model=_escaped_keys_missed),
    'say "a"',
    cause="The reader of vocab.json leaves the escapes in its keys, so those tokens are looked up as <unk>.",
    when="The text has an ASCII quotation mark or a backslash.",
)
fault(
    "mistral.merges-ranked-by-id",
    Quirk(loaded=_merges_by_id),
    "a  b",
    "a     b",
    cause="Merges are ranked by the id of the token they make, which puts those of spaces first, not last.",
    when="The text has two or more spaces in a row, counting the prefix space.",
)


def _longest_at(word: str, start: int, mark: str, vocab: dict[str, int], prefixes: set[str]) -> int:
    """Where the longest piece from `start` ends, or `start` if there is none."""
    found = start
    for end in range(start + 1, len(word) + 1):
        piece = mark + word[start:end]
        if piece not in prefixes:
            break
        if piece in vocab:
            found = end
    return found


def _prefixes(vocab: dict[str, int]) -> set[str]:
    return {piece[:end] for piece in vocab for end in range(1, len(piece) + 1)}


def _skipping_wordpiece(spec: Spec) -> Model:
    vocab = spec["vocab"]
    prefixes, unknown = _prefixes(vocab), [vocab[spec["unk_token"]]]

    @cached
    def encode(word: str) -> list[int]:
        if len(word) > spec["max_input_chars_per_word"]:
            return unknown
        ids, start = [], 0
        while start < len(word):
            mark = "##" if start else ""
            end = _longest_at(word, start, mark, vocab, prefixes)
            if end > start:
                ids.append(vocab[mark + word[start:end]])
            start = max(end, start + 1)
        return ids or unknown

    return encode


def _greedy_unigram(spec: Spec) -> Model:
    vocab = {piece: number for number, (piece, _) in enumerate(spec["vocab"])}
    prefixes, unknown = _prefixes(vocab), spec["unk_id"]

    @cached
    def encode(word: str) -> list[int]:
        ids, start = [], 0
        while start < len(word):
            end = _longest_at(word, start, "", vocab, prefixes)
            number = vocab[word[start:end]] if end > start else unknown
            if number != unknown or ids[-1:] != [unknown]:
                ids.append(number)
            start = max(end, start + 1)
        return ids

    return encode


section("model", "model")
fault(
    "bert.unmatched-characters-skipped",
    Quirk(model=_skipping_wordpiece),
    "snow\u2603man",
    cause="Where no piece matches, WordPiece skips a character and goes on rather than give up the word.",
    when="A word of at most 100 characters has a place where a piece matches and one where none does.",
)
fault(
    "t5.longest-match-for-viterbi",
    Quirk(model=_greedy_unigram),
    "tokenizers reinterpreting the antidisestablishment",
    cause="The Unigram model takes the longest piece at each place and does not use the scores.",
    when="The best segmentation of a word has, at some place, a piece other than the longest that fits.",
)


def _without_astral_tokens(spec: Spec) -> Model:
    vocab = {piece: number for piece, number in spec["vocab"].items() if not re.search(ASTRAL, piece)}
    return by_words(bpe({**spec, "vocab": vocab}))


@cached
def _in_windows_1252(word: str) -> str:
    text = word.translate(BYTE_OF).encode("latin-1").decode()
    return text.encode("cp1252", errors="replace").decode("latin-1").translate(SYMBOL_OF)


section("bytes", "model")
fault(
    "mistral.surrogate-pairs-always-fall-back",
    Quirk(model=_without_astral_tokens),
    "😂",
    cause="Characters are looked up by UTF-16 unit, so a surrogate pair always goes to the byte fallback.",
    when="The text has a character above U+FFFF that is a token, as the commonest emoji are.",
)
fault(
    "gpt2.words-in-default-charset",
    Quirk(model=rewriting(bpe, _in_windows_1252)),
    "café",
    cause="Words become bytes by Java's getBytes() with no charset, which is Windows-1252 on this host.",
    when="The text has a character that is not ASCII.",
)

_LLAMA3_SPECIALS = (END, "<|begin_of_text|>", "<|eot_id|>")
_QWEN_ORDINARY = ("<think>", "</think>", "<tool>", "<tool>call", "\t\t", "\t\t\t")


def _ordinary_added_tokens_hidden(spec: Spec) -> None:
    """They keep their ids and still decode, but get a prefix that no input has."""
    prefix = "held-out-7c1e5a90-"
    for token in spec["added_tokens"]:
        if not token["special"]:
            token["content"] = prefix + token["content"]
    prepend("decoder", replace(prefix, ""))(spec)


def _not_between_whitespace(text: str) -> list[int]:
    return [
        each.start()
        for each in re.finditer(r"\[(?:PAD|UNK|CLS|SEP|MASK)\]", text)
        if (text[each.start() - 1 : each.start()] + text[each.end() : each.end() + 1]).strip()
    ]


def _passed_over(text: str) -> list[int]:
    missed: list[int] = []
    reached = 0
    for token in _LLAMA3_SPECIALS:
        missed += [each.start() for each in re.finditer(re.escape(token), text[:reached])]
        reached = max(reached, text.rfind(token))
    return sorted(missed)


def _refuses_specials(text: str) -> str:
    if END in text:
        raise ValueError("the text contains a special token that is not allowed")
    return text


section("added-tokens", "added-tokens")
fault(
    "gpt2.special-not-escaped-in-regex",
    Quirk(only_if=parses, chunks=lambda text: [each for each in re.split(f"({END})", text) if each]),
    "a <b>",
    cause="The special token goes into a regex unescaped, so the input is cut at <, endoftext and > instead.",
    when="Specials are parsed, and the input has the special token, or <, > or endoftext in a longer word.",
)
fault(
    "gpt2-qwen.ordinary-added-tokens-need-parsing",
    Quirk(only_if=lambda call: not call.parse_special, loaded=_ordinary_added_tokens_hidden),
    "<think>",
    cause="Turning off the parsing of specials turns off the whole matcher of added tokens.",
    when="Specials are not parsed, and the input has an added token that is not special.",
)
fault(
    "bert.specials-only-between-whitespace",
    missing(_not_between_whitespace),
    "It is [MASK].",
    cause="Specials are found by comparing each whitespace-separated word with a never-split list.",
    when="Specials are parsed, and one of them touches a character that is not whitespace.",
)
fault(
    "gpt2-llama3.specials-sought-in-list-order",
    missing(_passed_over),
    f"a<|eot_id|>b{END}",
    cause="The matcher jumps to the first special of its list that it finds, not to the nearest one.",
    when="Specials are parsed, and one of them comes anywhere before another with a lower id.",
)
fault(
    "mistral.stretches-trimmed-at-specials",
    Quirk(loaded=chain(*(flag(token, lstrip=True, rstrip=True) for token in ("<unk>", "<s>", "</s>")))),
    "a </s> b",
    cause="Whitespace is stripped on both sides of every special token, whatever its flags say.",
    when="Specials are parsed, and one of them touches whitespace.",
)
fault(
    "gpt2.unparsed-special-throws",
    Quirk(only_if=lambda call: not call.parse_special, text=_refuses_specials),
    END,
    cause="A special token that is not to be parsed is refused, as by tiktoken's default, not read as text.",
    when="Specials are not parsed, and the input has the text of the special token.",
)


def _bos_before_each_stretch(ids: list[int]) -> list[int]:
    result = ids[:2]
    for before, each in pairwise(ids[1:]):
        result += [ids[0], each] if each < 50256 <= before else [each]
    return result


section("bos-eos", "post-processor")
fault(
    "gpt2-llama3.bos-before-every-stretch",
    Quirk(only_if=lambda call: call.add_special, encoded=_bos_before_each_stretch),
    "a<|eot_id|>b",
    cause="The flag that adds BOS is passed on to the call for each stretch of text after a special.",
    when="Specials are added and parsed, and one in the input is followed by ordinary text.",
)
fault(
    "roberta.bos-id-0-taken-for-none",
    Quirk(only_if=lambda call: call.add_special, encoded=lambda ids: ids[1:]),
    "a",
    cause="The post-processor adds <s> only if its id is truthy, and that id is 0.",
    when="Specials are added.",
)


def _in_slices(size: int) -> Callable[[Spec], Model]:
    def build(spec: Spec) -> Model:
        model = bpe(spec)
        return lambda word: [each for at in range(0, len(word), size) for each in model(word[at : at + size])]

    return build


def _batches_of_lines(text: str) -> list[str]:
    cuts = [0]
    while 0 < (cut := text.find("\n", cuts[-1] + 2000) + 1) < len(text):
        cuts.append(cut)
    return [text[start:end] for start, end in pairwise([*cuts, len(text)])]


section("limits", "post-processor")
fault(
    "t5.truncated-to-model-max-length",
    Quirk(
        only_if=lambda call: call.add_special,
        encoded=lambda ids: ids[:511] + ids[-1:] if len(ids) > 512 else ids,
    ),
    "the " * 512,
    cause="The step that adds </s> first truncates the ids to fit the model's length of 512, unasked.",
    when="Specials are added, and the text has more than 511 ids.",
)

section("limits", "model")
fault(
    "roberta.long-words-merged-in-slices",
    Quirk(model=_in_slices(100)),
    "-" * 128,
    cause="To bound the cost of its quadratic merge loop, the model merges 100 bytes of a word at a time.",
    when="A word has more than 100 bytes, and a token lies across a multiple of 100 of them.",
)

section("limits", "pre-tokenizer")
fault(
    "mistral.long-input-encoded-in-batches-of-lines",
    Quirk(chunks=_batches_of_lines),
    "a " * 1000 + "\nb",
    cause="Long input is cut at line ends into batches, each encoded alone and so given a prefix space.",
    when="A line feed comes after the first 2000 characters, and ordinary text follows it.",
)


def _known_ids_only(ids: list[int]) -> list[int]:
    if any(each > 50256 for each in ids):
        raise KeyError("no entry found for key")
    return ids


def _special_spaced(piece: str) -> str:
    return f"Ġ{piece}Ġ" if piece[0] == "<" and re.fullmatch(SMOLLM2_SPECIAL, piece) else piece


section("ids", "decoder")
fault(
    "gpt2-llama3.added-ids-throw-in-decode",
    Quirk(ids=_known_ids_only),
    ["a", "<|eot_id|>"],
    cause="The table from ids to tokens is built from the model's vocabulary without the added tokens.",
    when="An id to decode is that of <|begin_of_text|> or <|eot_id|>.",
)

section("bytes", "decoder")
fault(
    "gpt2.decoded-bytes-read-as-latin-1",
    Quirk(loaded=put("decoder", step("Fuse")), decoded=lambda text: text.translate(BYTE_OF)),
    IdsOf("café"),
    cause="The decoder turns each byte into a character with fromCharCode and never decodes UTF-8.",
    when="The tokens to decode hold a byte of 0x80 or more.",
)
fault(
    "mistral.byte-tokens-decoded-singly",
    Quirk(loaded=prepend("decoder", replace(r"\A<0x[89A-F][0-9A-F]>\z", "\ufffd"))),
    IdsOf("\U00013000"),
    cause="Each byte token is decoded from UTF-8 alone rather than with its neighbours.",
    when="The ids to decode spell a character of several bytes in byte tokens.",
)

section("decoding", "decoder")
fault(
    "smollm2.specials-decoded-between-spaces",
    Quirk(piece=_special_spaced),
    ["a", "<|im_end|>", "b"],
    cause="The decoder writes a space on each side of a special token.",
    when="Specials are not skipped, and an id to decode is one of them.",
)
fault(
    "gpt2-qwen.every-added-token-skipped",
    # The flags are for the decoder alone, so every call to encode is answered rightly.
    Quirk(only_if=lambda _: False, loaded=chain(*(flag(token, special=True) for token in _QWEN_ORDINARY))),
    ["<think>", "a"],
    cause="Skipping specials in decode skips every added token, whether it is special or not.",
    when="Specials are skipped, and an id to decode is an added token that is not special.",
)
fault(
    "t5.unk-decoded-as-sentencepiece-does",
    Quirk(loaded=prepend("decoder", replace(r"\A<unk>\z", " ⁇ "))),
    ["▁the", "<unk>"],
    cause="The decoder writes SentencePiece's surface for the unknown token, ⁇ between spaces.",
    when="Specials are not skipped, and an id to decode is <unk>.",
)
