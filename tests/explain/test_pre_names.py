from dataclasses import replace

import pytest

import real
from auditing import DEMO
from bare import described, tokenizer_for
from tokequiv.explain.pre_names import PreChoice, matching_pre_names
from tokequiv.formats.description import Description
from tokequiv.formats.gguf_pre import PRE_TOKENIZERS
from tokequiv.formats.surface import BYTE_ALPHABET

BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}
GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def splitting(regex, merges=(), words=(), **options):
    split = {"type": "Split", "pattern": {"Regex": regex}, "behavior": "Isolated", "invert": False}
    tokens = [*BYTE_ALPHABET, *(left + right for left, right in merges), *words]
    return Description("BPE", tokens, merges, model_options=options, pre_tokenizer=[split, BYTES])


def assert_replays(description, choice):
    pre = PRE_TOKENIZERS[choice.nearest]
    other = replace(description, pre_tokenizer=pre.steps, model_options={"ignore_merges": pre.ignore_merges})
    ours, theirs = (tokenizer_for(each).encode(choice.witness) for each in (description, other))
    assert ours != theirs


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "pre"),
    [
        ("gpt2", "gpt-2"),
        ("smollm2", "smollm"),
        ("llama3", "llama-bpe"),
        ("qwen3", "qwen2"),
        ("gptoss", "gpt-4o"),
        ("deepseek_v3", "deepseek-v3"),
    ],
)
def test_real_tokenizers_get_their_usual_name(name, pre):
    assert matching_pre_names(described("hf", real.tokenizer_json(name))).names[0] == pre


def test_a_regex_spelled_differently_matches():
    names = matching_pre_names(
        splitting(GPT2.replace("'s|'t|'re|'ve|'m|'ll|'d", "'(?:[stmd]|[rv]e|ll)"))
    ).names
    assert names[0] == "gpt-2"
    assert "mpt" in names
    assert not {"qwen2", "smollm", "default"} & set(names)


@pytest.mark.parametrize(
    ("old", "new", "merges", "witness"),
    [
        (r" ?\p{N}+", r" ?\p{N}{1,2}", [("1", "2"), ("12", "3")], "123"),
        ("|'ve", "", [("'", "v"), ("'v", "e")], "'ve"),
    ],
)
def test_an_unknown_split_gets_the_nearest_name_and_a_witness(old, new, merges, witness):
    description = splitting(GPT2.replace(old, new), merges)
    choice = matching_pre_names(description)
    assert (choice.names, choice.witness) == ((), witness)
    assert_replays(description, choice)


def test_ignore_merges_counts_only_where_a_token_needs_it():
    assert matching_pre_names(splitting(GPT2, [("a", "b")], ignore_merges=True)).names[0] == "gpt-2"
    description = splitting(GPT2, [("a", "b")], ["abc"], ignore_merges=True)
    choice = matching_pre_names(description)
    assert choice == PreChoice((), "gpt-2", "abc")
    assert_replays(description, choice)


def test_other_models_need_no_name():
    assert matching_pre_names(described("hf", DEMO / "tokenizer.json")) == PreChoice(("default",))


@pytest.mark.slow
def test_the_probes_tell_every_split_in_the_table_from_the_others():
    by_steps = {
        str(pre.steps): (name, pre) for name, pre in PRE_TOKENIZERS.items() if pre.spelling == "bytes"
    }
    for name, pre in by_steps.values():
        description = Description("BPE", BYTE_ALPHABET, normalizer=pre.normalizer, pre_tokenizer=pre.steps)
        flagged = replace(description, model_options={"ignore_merges": pre.ignore_merges})
        names = matching_pre_names(flagged).names
        assert name in names
        if "qwen2" not in names:  # bailingmoe is qwen2's regex spelled differently
            assert all(PRE_TOKENIZERS[other].steps == pre.steps for other in names)
