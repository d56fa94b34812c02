"""Proofs and witnesses on real tokenizers."""

import json
from dataclasses import replace

import pytest

import real
from auditing import cli_here
from bench.mutation.edits import GPT2, LLAMA3
from derived import encode, splitting, whole, write_ranks
from tokequiv.formats.tokenizer_json import read_tokenizer_json
from tokequiv.prove.prover import argue
from tokequiv.prove.tokenizer_file import TokenizerFile

pytestmark = pytest.mark.slow

POSSESSIVE = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++\z|\s+(?!\S)|\s"
IN_ASCII = "'[sS]|'[tT]|'[rR][eE]|'[vV][eE]|'[mM]|'[lL][lL]|'[dD]"
ALIKE = "The splits cut every text alike"
NO_TOKEN = "No token spans any such cut"


def gaps_between(first, second):
    return argue(TokenizerFile("a", first), TokenizerFile("b", second)).gaps


def swapped(at):
    steps = list(whole("deepseek_v3").pre_tokenizer)
    steps[at : at + 2] = steps[at : at + 2][::-1]
    return steps


@pytest.mark.parametrize(
    ("name", "steps", "equal", "said"),
    [
        ("gpt2", POSSESSIVE, True, [ALIKE, "14 classes"]),
        ("llama3", LLAMA3.replace(r"\s*[\r\n]+", r"\s*[\r\n]"), True, [ALIKE]),
        ("llama3", LLAMA3.replace(r"\s*[\r\n]+", r"\s++\z|\s*[\r\n]"), True, [r"'\n ' ", NO_TOKEN]),
        (
            "llama3",
            IN_ASCII + LLAMA3[LLAMA3.index(")") + 1 :],
            False,
            ["'ſa", "No token spans", "which no merge builds"],
        ),
        ("llama3", LLAMA3.replace("{1,3}", "+"), False, ["'0000'", "1,146"]),
        ("gpt2", GPT2.replace(r"\p{L}+", r"\p{L}{1,40}"), False, [repr("a" * 41), "14,866"]),
        ("deepseek_v3", 0, True, [ALIKE]),
        ("deepseek_v3", 1, False, ["Tokens span such a cut"]),
    ],
)
def test_real_splits_and_their_variants(name, steps, equal, said):
    first = whole(name)
    second = replace(first, pre_tokenizer=splitting(steps) if isinstance(steps, str) else swapped(steps))
    argument = argue(TokenizerFile("a", first), TokenizerFile("b", second))
    (ruling,) = (each for each in argument.rulings if each.stage == "pre-tokenizer")
    assert argument.gaps == ([] if equal else [ruling])
    assert [each for each in said if each not in ruling.reason] == []
    assert equal or encode(first, ruling.leads) != encode(second, ruling.leads)


def test_two_neighbouring_merges_swapped_are_equal_unless_they_compete():
    gpt2 = whole("gpt2")

    def with_swap(at):
        return replace(
            gpt2, merges=[*gpt2.merges[:at], *gpt2.merges[at : at + 2][::-1], *gpt2.merges[at + 2 :]]
        )

    assert not gaps_between(gpt2, with_swap(1000))
    rivals = with_swap(next(at for at in range(50_000) if gpt2.merges[at][1] == gpt2.merges[at + 1][0]))
    (gap,) = gaps_between(gpt2, rivals)
    assert encode(gpt2, gap.leads) != encode(rivals, gap.leads)


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("gpt2", lambda _: real.gguf("gpt-2")),
        ("gpt2", lambda _: real.model("gpt2") / "vocab.json"),
        ("gpt2", lambda folder: write_ranks("gpt2", folder)),
        ("llama3", lambda folder: write_ranks("llama3", folder)),
        ("mistral", lambda _: real.mistral_file()),
    ],
    ids=["gguf", "vocab", "ranks", "llama3-ranks", "sentencepiece"],
)
def test_a_model_is_proved_equal_in_another_format(name, other, tmp_path, capfd):
    done = cli_here(capfd, "prove", real.tokenizer_json(name), other(tmp_path))
    assert done.returncode == 0, done.stdout
    assert done.stdout.splitlines()[-1].startswith("PROVED")


@pytest.mark.library
@pytest.mark.parametrize("name", ["gpt2", "bert", "t5", "mistral", "roberta", "smollm2"])
def test_a_file_is_proved_equal_to_its_format_2_copy(name):
    paths = real.tokenizer_json(name), real.saved_by_1(name)
    assert not argue(*(TokenizerFile("hf", read_tokenizer_json(path), path) for path in paths)).gaps


@pytest.mark.library
def test_a_score_that_the_library_reads_one_bit_off_is_not_the_same_score():
    t5 = whole("t5")
    scores = list(t5.scores)
    scores[100] *= 1 + 2**-50
    (gap,) = gaps_between(t5, replace(t5, scores=scores))
    assert repr(t5.tokens[100]) in gap.reason


def test_ids_in_another_order_are_a_witness_that_replays(tmp_path, capfd):
    folder = real.model("xlmr")
    assert cli_here(capfd, "prove", folder, f"spm:{folder}", "--report-dir", tmp_path).returncode == 1
    (finding,) = json.loads((tmp_path / "report.json").read_bytes())["findings"]
    assert finding["status"] == "new"
    assert cli_here(capfd, *finding["replay"][1:]).returncode == 1
