"""Four published ports as `py` sources, such as `py:examples.published_ports:Tokie`.

Each is given the path of the reference's tokenizer.json. An option that a port lacks raises
NotImplementedError, and the audit then compares what the port has.
"""

from importlib.metadata import version
from pathlib import Path


class Tokie:
    name = "tokie"

    def __init__(self, path: str) -> None:
        import tokie

        self.version = version("tokie")
        self.tokenizer = tokie.Tokenizer.from_json(path)

    def encode(self, texts: list[str], *, add_special: bool, parse_special: bool) -> list[list[int]]:
        if not parse_special:
            raise NotImplementedError("it always parses special tokens")
        return [self.tokenizer.encode(text, add_special).ids for text in texts]

    def decode(self, ids: list[list[int]], *, skip_special: bool) -> list[str]:
        if skip_special:
            raise NotImplementedError("it has no option to skip special tokens")
        return [self._text_of(each) for each in ids]

    def _text_of(self, ids: list[int]) -> str:
        text = self.tokenizer.decode(ids)  # None where the bytes are not UTF-8
        return self.tokenizer.decode_bytes(ids).decode(errors="replace") if text is None else text


class Kitoken:
    name = "kitoken"

    def __init__(self, path: str) -> None:
        import kitoken

        self.version = version("kitoken")
        self.tokenizer = kitoken.Kitoken.from_tokenizers_file(path)

    def encode(self, texts: list[str], *, add_special: bool, parse_special: bool) -> list[list[int]]:
        if add_special:
            raise NotImplementedError("it adds no special tokens")
        return self.tokenizer.encode_all(texts, parse_special)

    def decode(self, ids: list[list[int]], *, skip_special: bool) -> list[str]:
        return [each.decode(errors="replace") for each in self.tokenizer.decode_all(ids, not skip_special)]


class FlashTokenizer:
    """It reads the vocab.txt beside the reference's file, and cannot decode."""

    name = "flash-tokenizer"

    def __init__(self, path: str) -> None:
        from flash_tokenizer import BertTokenizerFlash

        self.version = version("flash-tokenizer")
        self.tokenizer = BertTokenizerFlash(str(Path(path).with_name("vocab.txt")), model_max_length=-1)

    def encode(self, texts: list[str], *, add_special: bool, parse_special: bool) -> list[list[int]]:
        if parse_special or not add_special:
            raise NotImplementedError("it always adds special tokens, and never parses them")
        return [self.tokenizer.tokenizer.encode(text, "longest", -1) for text in texts]


class OnnxRuntimeExtensions:
    """It reads the folder of the reference's file, which must have a tokenizer_config.json."""

    name = "onnxruntime-extensions"

    def __init__(self, path: str) -> None:
        from onnxruntime_extensions import pp_api

        self.version = version("onnxruntime-extensions")
        self.tokenizer = pp_api.Tokenizer(str(Path(path).parent))

    def encode(self, texts: list[str], *, add_special: bool, parse_special: bool) -> list[list[int]]:
        if not parse_special:
            raise NotImplementedError("it always parses special tokens")
        self.tokenizer.update_options({"add_special_tokens": add_special})
        return [self.tokenizer.tokenize(text) for text in texts]

    def decode(self, ids: list[list[int]], *, skip_special: bool) -> list[str]:
        self.tokenizer.update_options({"skip_special_tokens": skip_special})
        return [self.tokenizer.detokenize(each)[0] for each in ids]
