"""`python -m bench.pre_names [NAME...]`: each `pre` name of llama.cpp, in `gguf` against the real library.

The name is set on a real vocabulary. A wrong split shows only where a merge crosses it, so byte-level
names also run on a vocabulary in which all neighbouring bytes of the texts merge.

A difference counts as llama.cpp's defect only if that defect, built into our regexes, gives llama.cpp's ids.
"""

import json
import random
import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib.util import find_spec
from itertools import combinations, pairwise
from pathlib import Path
from types import SimpleNamespace

from bench.measure import real
from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.adapters.gguf import GgufEngine
from tokequiv.adapters.llamacpp import LlamaCppEngine
from tokequiv.adapters.stepwise import Stepwise
from tokequiv.formats.description import Step
from tokequiv.formats.files import packaged, read_text
from tokequiv.formats.gguf_metadata import Metadata, read_metadata, write_vocab_only
from tokequiv.formats.gguf_pre import PRE_TOKENIZERS
from tokequiv.formats.surface import BYTE_ALPHABET, spell_bytes
from tokequiv.inputs import unicode

TARGET = 95
LLAMA_CPP_UNICODE = (15, 1)
UNICODE_VERSION = "Unicode version"
UNEXPLAINED = "UNEXPLAINED"
UNMERGED_WORD = "tokequiv"
ATOMS = (
    *"aZsS/.,!?$+<=>^~|`_-([…。，’“€©²٣７1éÉǅʰſяЯ中ぁカ한ㄅกक\u0301\u093e\u200c\u200d\u1c89😀",
    *" " * 6,
    *"\n\n\r\t\xa0\u3000\x85\x1c\0",
    *("  ", "     ", "\r\n", "'s", "'T", "'ll", "'RE", "'", "12", "1234", "1234567", "word", "Camel", "UP"),
    *("<sentinel:1>", "IMGIMGABZ", UNMERGED_WORD),
)


def _in_regexes(*changes: tuple[str, str]) -> Callable[[Step], Step]:
    def changed(step: Step) -> Step:
        regex = step.get("pattern", {}).get("Regex")
        if regex is None:
            return step
        for old, new in changes:
            regex = regex.replace(old, new)
        return {**step, "pattern": {"Regex": regex}}

    return changed


def _digits_joined(step: Step) -> Step:
    if not re.match(r"(\\d|\\p\{N\})\{1,3\}\(\?=", step.get("pattern", {}).get("Regex", "")):
        return step
    return {**step, "pattern": {"Regex": r"\P{N}*\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))"}}


_UPPER, _LOWER = r"\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}", r"\p{Ll}\p{Lm}\p{Lo}\p{M}"
_HAN_UP_TO_F = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002ebef\U0002f800-\U0002fa1f"
DEFECTS = {
    "contractions fold case in ASCII only": _in_regexes(
        ("(?i:'s|", "(?i:'(?-i:[sS])|"), ("(?i:[sdmt]|", "(?i:(?-i:[sS])|[dmt]|")
    ),
    "only ASCII letters have a case": _in_regexes(
        (f"[{_UPPER}]", r"[\p{L}\p{M}&&[^a-z]]"), (f"[{_LOWER}]", r"[\p{L}\p{M}&&[^A-Z]]")
    ),
    "words are not split by case": _in_regexes((_UPPER, r"\p{L}\p{M}"), (_LOWER, r"\p{L}\p{M}")),
    "words are split at marks and not by case": _in_regexes(
        (f"{_UPPER}&&", r"\p{L}&&"), (f"{_LOWER}&&", r"\p{L}&&")
    ),
    "Han is only the ideographs up to extension F": _in_regexes((r"\p{Han}", _HAN_UP_TO_F)),
    "no range matches a space beyond ASCII": _in_regexes(
        ("\u3000-", "\u3001-"), ("\u0800-\u4e00", "[\u0800-\u4e00&&\\S]")
    ),
    "digits are grouped by hand, and stay joined to the text before them": _digits_joined,
    r"\d is ASCII only": _in_regexes((r"\d", "[0-9]")),
}


@dataclass
class Result:
    inputs: int = 0
    differing: int = 0
    witnesses: dict[str, str] = field(default_factory=dict)
    """The shortest text for each cause."""


def known_names() -> list[str]:
    source = read_text(real.llama_cpp_source() / "src" / "llama-vocab.cpp")
    return list(dict.fromkeys(re.findall(r'tokenizer_pre == "([^"]+)"', source)))


@cache
def texts() -> list[str]:
    choose = random.Random(0)
    mixed = ["".join(choose.choices(ATOMS, k=choose.randint(1, 8))) for _ in range(1500)]
    files = sorted(packaged("corpora").glob("*.jsonl"))
    corpus = [json.loads(line)["text"][:60] for file in files for line in read_text(file).split("\n") if line]
    return ["", UNMERGED_WORD, " " * 70 + "a", *mixed, *corpus]


@cache
def _real_vocabulary(name: str) -> Metadata:
    metadata = read_metadata(real.gguf(name))
    values = {**metadata.values, "tokenizer.ggml.add_bos_token": None}  # left to the name
    return replace(metadata, values=values)


@cache
def _all_pairs() -> Metadata:
    pairs = sorted({pair for text in texts() for pair in pairwise(spell_bytes(text.encode()))})
    random.Random(0).shuffle(pairs)
    tokens = [*BYTE_ALPHABET, *map("".join, pairs), UNMERGED_WORD, "<|endoftext|>"]
    keys = {
        "tokens": tokens,
        "token_type": [1] * (len(tokens) - 1) + [3],
        "merges": list(map(" ".join, pairs)),
        "bos_token_id": len(tokens) - 1,
        "eos_token_id": len(tokens) - 1,
    }
    base = _real_vocabulary("gpt-2")
    return replace(base, values=base.values | {f"tokenizer.ggml.{key}": value for key, value in keys.items()})


def _with_defects(name: str) -> Iterator[tuple[list[str], list[Step]]]:
    """Pre-tokenizers with each set of the defects that apply, the smallest sets first."""
    steps = list(PRE_TOKENIZERS[name].steps)
    applicable = [cause for cause, defect in DEFECTS.items() if list(map(defect, steps)) != steps]
    for size in range(1, len(applicable) + 1):
        for causes in combinations(applicable, size):
            changed = steps
            for cause in causes:
                changed = list(map(DEFECTS[cause], changed))
            yield list(causes), changed


def _differing(ours: GgufEngine | SimpleNamespace, theirs: LlamaCppEngine, given: Sequence[str]) -> list[str]:
    answers = (engine.encode(given, add_special=True, parse_special=True) for engine in (ours, theirs))
    return [text for text, one, other in zip(given, *answers, strict=True) if one != other]


def _compare(name: str, path: Path, given: Sequence[str], result: Result) -> None:
    source = Source("gguf", str(path), "gguf", str(path), path)
    ours = GgufEngine(source, EngineSettings())

    def record(causes: Sequence[str], before: Sequence[str], after: Sequence[str]) -> None:
        for cause in causes:
            if explained := sorted(set(before) - set(after)):
                result.witnesses[cause] = min(
                    [*explained, result.witnesses.get(cause, explained[0])], key=len
                )

    # The build of the source that the names come from; one on PATH may be older, and not know them.
    package = find_spec("llama_cpp")
    settings = EngineSettings(llama_lib=Path(package.origin).parent if package and package.origin else None)
    with closing(LlamaCppEngine(source, settings)) as theirs:
        left = _differing(ours, theirs, given)
        result.inputs += len(given)
        result.differing += len(left)
        aged = {text: "".join(map(_as_llama_cpp_knows, text)) for text in left}
        still = set(_differing(ours, theirs, list(aged.values())))
        record([UNICODE_VERSION], left, [text for text in left if aged[text] in still])
        left = sorted(still)
        stepwise, described = Stepwise(ours.library, name), ours.describe(source, settings)
        for causes, steps in _with_defects(name):
            encode = partial(stepwise.encode, replace(described, pre_tokenizer=steps))
            before, left = left, _differing(SimpleNamespace(encode=encode), theirs, left)
            record(
                [each for each in causes if len(causes) == 1 or each not in result.witnesses], before, left
            )
        record([UNEXPLAINED], left, [])


@cache
def _as_llama_cpp_knows(char: str) -> str:
    return "" if (unicode.age(char) or (0, 0)) > LLAMA_CPP_UNICODE else char


def check(name: str) -> Result:
    if PRE_TOKENIZERS[name].spelling == "bytes":
        runs = [(_real_vocabulary("gpt-2"), texts()[::4]), (_all_pairs(), texts())]
    else:
        runs = [(_real_vocabulary("gemma-4"), texts())]
    result = Result()
    for metadata, given in runs:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "named.gguf")
            write_vocab_only(metadata, path, {"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": name})
            _compare(name, path, given, result)
    return result


def main(chosen: Sequence[str]) -> int:
    names = chosen or known_names()
    results = {}
    listed = [name for name in names if name in PRE_TOKENIZERS]
    with ProcessPoolExecutor(2) as pool:
        for name, result in zip(listed, pool.map(check, listed), strict=True):
            results[name] = result
            print(f"{name}: {result.differing} of {result.inputs} inputs differ", flush=True)
            for cause, witness in result.witnesses.items():
                print(f"    {cause}: {witness!a}")
    agreeing = sum(UNEXPLAINED not in result.witnesses for result in results.values())
    exact = sum(set(result.witnesses) <= {UNICODE_VERSION} for result in results.values())
    print(f"{agreeing} of {len(names)} names agree, but for Unicode versions and llama.cpp's defects above")
    print(f"{exact} of them show no defect; refused: {[name for name in names if name not in results]}")
    return int(agreeing < (len(names) if chosen else TARGET))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
