"""Faults that need a long text, a long word or a long list of ids."""

import re
from collections.abc import Iterator

from bench.mutation.port import Crash
from bench.mutation.server import Server, decode, encode, planted


class _Chunked(Server):
    """Encodes each chunk alone, and adds the special tokens once."""

    size = 0

    def cut(self, text: str, start: int) -> int:
        """Where the chunk ends, given that more than `size` characters are left."""
        return start + self.size

    def chunks(self, text: str) -> Iterator[str]:
        start = 0
        while len(text) - start > self.size:
            end = self.cut(text, start)
            yield text[start:end]
            start = end
        yield text[start:]

    def encode(self, text: str, *, add_special: bool, parse_special: bool) -> list[int]:
        chunks = list(self.chunks(text))
        if len(chunks) < 2:
            return super().encode(text, add_special=add_special, parse_special=parse_special)
        ids = [each for chunk in chunks for each in self.tokenizer.encode(chunk, False, parse_special)]
        if not add_special:
            return ids
        specials = self.tokenizer.encode("")
        start = self.tokenizer.encode("a").index(self.tokenizer.encode("a", False)[0])
        return specials[:start] + ids + specials[start:]


@planted("gpt2", "length", encode("hello world " * 87_400))
class CutsEveryMebibyte(_Chunked):
    def chunks(self, text: str) -> Iterator[str]:
        data, start = text.encode(), 0
        while start < len(data):
            end = start + 2**20
            while end < len(data) and data[end] & 0xC0 == 0x80:
                end -= 1
            yield data[start:end].decode()
            start = end


@planted("gpt2-llama3", "length", encode("word " * 13_108 + "end.\n\nNext"))
class ThreadsCutAfterANewline(_Chunked):
    """Right unless the newline is part of a longer run of whitespace."""

    size = 65_536

    def cut(self, text: str, start: int) -> int:
        return text.find("\n", start + self.size) + 1 or len(text)


@planted("roberta", "length", encode("word " * 3_276 + "a        <mask> b"))
class CutsBeforeTheLastSpaceOfABuffer(_Chunked):
    """Safe between words, but `<mask>` takes all the whitespace on its left."""

    size = 16_384

    def cut(self, text: str, start: int) -> int:
        space = text.rfind(" ", start + 1, start + self.size + 2)
        return space if space > 0 else len(text)


@planted("mistral", "length", encode("a " * 16_383 + "\n\nword and more"))
class EachParagraphChunkGetsADummyPrefix(_Chunked):
    size = 32_000

    def cut(self, text: str, start: int) -> int:
        found = text.find("\n\n", start + self.size)
        return found + 2 if found >= 0 else len(text)


@planted("smollm2", "length", encode("a " * 4_094 + "<|im_end|> b"))
class AddedTokenMissedAcrossAScanWindow(Server):
    """The search for added tokens reads 8,192 characters at a time, with no overlap."""

    def encode(self, text: str, *, add_special: bool, parse_special: bool) -> list[int]:
        if len(text) <= 8_192 or not parse_special:
            return super().encode(text, add_special=add_special, parse_special=parse_special)
        names = map(self.tokenizer.native.id_to_token, self.tokenizer.special_ids())
        found = list(re.finditer("|".join(map(re.escape, names)), text))
        if all(each.start() // 8_192 == (each.end() - 1) // 8_192 for each in found):
            return super().encode(text, add_special=add_special, parse_special=True)
        ids, start = [], 0
        for each in found:
            if each.start() // 8_192 == (each.end() - 1) // 8_192:
                ids += self.tokenizer.encode(text[start : each.start()], False, False)
                ids.append(self.tokenizer.native.token_to_id(each[0]))
                start = each.end()
        return ids + self.tokenizer.encode(text[start:], False, False)


@planted("gpt2", "length", encode("a " * 2_047 + "b\U0001f600"))
class SurrogatePairSplitAt4096Units(Server):
    """UTF-16 is converted to UTF-8 a buffer at a time."""

    def encode(self, text: str, **options: bool) -> list[int]:
        data = text.encode("utf-16-le")
        blocks = (data[at : at + 8_192].decode("utf-16-le", "replace") for at in range(0, len(data), 8_192))
        return super().encode("".join(blocks), **options)


@planted("gpt2-qwen", "length", encode("a" * 31 + "e\u0301"))
class AsciiBlocksSkipTheNormalizer(_Chunked):
    """Leading 32-byte blocks of ASCII are copied, so a mark just after them is not composed."""

    start = re.compile(r"(?:[\0-\x7f]{32})+(?=[\u0300-\u036f])")

    def chunks(self, text: str) -> Iterator[str]:
        # A mark starts a pre-token anyway, so after a letter the cut only keeps NFC from joining them.
        if (found := self.start.match(text)) and found[0][-1].isalpha():
            yield found[0]
            text = text[found.end() :]
        yield text


@planted("smollm2", "length", encode("information" * 60))
class WordsCutAt512Letters(_Chunked):
    word = re.compile(r"(?<![^\W\d_])[^\W\d_]{513,}")

    def chunks(self, text: str) -> Iterator[str]:
        start = 0
        for word in self.word.finditer(text):
            for end in range(word.start() + 512, word.end(), 512):
                yield text[start:end]
                start = end
        yield text[start:]


@planted("bert", "length", encode("a " * 65_540))
class IdCountWrapsAt16Bits(Server):
    def encode(self, text: str, **options: bool) -> list[int]:
        ids = super().encode(text, **options)
        return ids[: len(ids) & 0xFFFF]


@planted("gpt2-llama3", "length", decode([64] * 2_047 + [127, 102]))
class DecodesInBlocksOf2048Ids(Server):
    def decode(self, ids: list[int], *, skip_special: bool) -> str:
        blocks = (ids[start : start + 2_048] for start in range(0, len(ids), 2_048))
        return "".join(self.tokenizer.decode(block, skip_special) for block in blocks)


@planted("gpt2-qwen", "length", encode(" " * 400_000))
class RegexStackOverflowsOnWhitespace(Server):
    def encode(self, text: str, **options: bool) -> list[int]:
        if len(text) >= 400_000 and re.search(r"(?<!\s)\s{400000}", text):
            raise Crash
        return super().encode(text, **options)


@planted("t5", "length", encode("ab" * 50_001))
class LatticeRefusesWordsOver100000(Server):
    def encode(self, text: str, **options: bool) -> list[int]:
        if len(text) > 100_000 and max(map(len, text.split()), default=0) > 100_000:
            raise RecursionError("the lattice is too deep")
        return super().encode(text, **options)
