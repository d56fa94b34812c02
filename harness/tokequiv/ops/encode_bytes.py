"""Bytes that are not UTF-8 to ids. A lone surrogate is the three bytes that UTF-8 would give it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from tokequiv.ops.encode import GivesIds


def as_string(data: bytes) -> str | None:
    """What an engine that takes strings can be given: text, with or without lone surrogates."""
    try:
        return data.decode(errors="surrogatepass")
    except UnicodeDecodeError:
        return None


def is_unicode(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


@dataclass(frozen=True)
class EncodeBytes(GivesIds[bytes]):
    add_special: bool = False
    parse_special: bool = True

    name = "encode_bytes"
    reported_as = "encode"
    witness_keys = ("text", "hex")
    request_key = "hex"
    plainest = b"a"
    moot_option = "parse_special"
    has_probes = False

    def witness(self, item: bytes) -> dict[str, Any]:
        """The text is only for the reader."""
        return {"text": item.decode(errors="backslashreplace"), "hex": item.hex()}

    def from_witness(self, witness: Mapping[str, Any]) -> bytes:
        return self.from_request(witness["hex"])

    def in_request(self, item: bytes) -> str:
        return item.hex()

    def from_request(self, value: Any) -> bytes:
        try:
            return bytes.fromhex(value)
        except (TypeError, ValueError):
            raise ValueError('"hex" must be bytes in hex, such as "61ff"') from None

    def in_call(self, item: bytes) -> bytes:
        return item

    def simpler(self, item: bytes) -> Iterable[bytes]:
        trials = (item[len(item) // 2 :], item[: len(item) // 2], item[1:], item[:-1])
        return [each for each in dict.fromkeys(trials) if each != item and not is_unicode(each)]
