import json
import shutil

import pytest

import real
from bare import FRAGMENTS, described, differing, encoded, mixtures, opened, source
from bench.plain import BEFORE_1
from tokequiv.errors import TokequivError

VOCAB = {piece: index for index, piece in enumerate(["a", "b", "#", "Ġ", "##", "ab", "Ġab", "<end>"])}
MERGES = "# #\na b\nĠ ab\n"


@pytest.fixture
def vocab(tmp_path):
    (tmp_path / "vocab.json").write_text(json.dumps(VOCAB))
    (tmp_path / "merges.txt").write_bytes(MERGES.encode())
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "GPT2TokenizerFast"}')
    return tmp_path / "vocab.json"


def assert_same(model, vocab, reference):
    added = [token.content for token in described("hf", model).added]
    texts = mixtures(500, FRAGMENTS + added[:5] + added[-5:])
    with opened("hf", model) as hf, opened("bpe", vocab, reference) as bpe:
        for flag in (True, False):
            answers = [engine.encode(texts, add_special=flag, parse_special=flag) for engine in (hf, bpe)]
            assert differing(texts, *answers) == []
            ids = answers[0]
            assert differing(ids, *(engine.decode(ids, skip_special=flag) for engine in (hf, bpe))) == []


@pytest.mark.parametrize(
    "name", ["smollm2", *(pytest.param(n, marks=pytest.mark.slow) for n in ("gpt2", "roberta", "whisper"))]
)
def test_real_files_agree_with_their_tokenizer_json(name):
    model, vocab = real.tokenizer_json(name), real.model(name) / "vocab.json"
    assert_same(model, vocab, source("hf", model))
    theirs, ours = described("hf", model), described("bpe", vocab, source("hf", model))
    assert (ours.pieces, ours.merges, ours.added) == (theirs.pieces, theirs.merges, theirs.added)
    assert {"pre-tokenizer", "decoder"} <= ours.unstored
    assert ("added-tokens" in ours.unstored) == (name in ("gpt2", "roberta"))


@pytest.mark.slow
def test_the_class_gives_robertas_stages(tmp_path):
    for name in ("vocab.json", "merges.txt"):
        shutil.copy(real.model("roberta") / name, tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "RobertaTokenizer"}')
    texts = mixtures(300)
    expected = encoded("hf", real.tokenizer_json("roberta"), texts, add_special=True)
    assert encoded("bpe", tmp_path / "vocab.json", texts, add_special=True) == expected


@pytest.mark.parametrize("version", ["", "#version: 0.2\n"])
@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_merges_as_people_save_them(vocab, version, encoding, end):
    vocab.with_name("merges.txt").write_bytes((version + MERGES + "\n").replace("\n", end).encode(encoding))
    assert encoded("bpe", vocab, ["## ab"]) == [[4, 6]]


def test_a_lost_merge_shows_although_the_stages_are_borrowed(tmp_path):
    model = real.tokenizer_json("smollm2")
    vocab = shutil.copyfile(model.with_name("vocab.json"), tmp_path / "vocab.json")
    merges = model.with_name("merges.txt").read_bytes()
    (tmp_path / "merges.txt").write_bytes(merges.replace(b"\ni n\n", b"\n"))
    assert encoded("bpe", vocab, ["in"], reference=source("hf", model)) != encoded("hf", model, ["in"])


def test_added_ids_may_repeat_base_ids_or_leave_gaps(vocab):
    vocab.with_name("added_tokens.json").write_text('{"<end>": 7, "<over>": 4, "<far>": 20, "<near>": 8}')
    with opened("bpe", vocab) as engine:
        ids = engine.encode(["<end><over>ab<far><near>"], add_special=False, parse_special=True)
        assert ids == [[7, 4, 5, 20, 8]]
        # Of two pieces with one id, 1.0 decodes either, by the order of a hash table.
        shared = ["<over>"] if BEFORE_1 else ["<over>", "##"]
        assert engine.decode(ids, skip_special=False) in [[f"<end>{each}ab<far><near>"] for each in shared]


def test_flags_come_from_the_config(vocab):
    decoder = {"8": {"content": "<m>", "special": True, "lstrip": True}}
    config = {"tokenizer_class": "GPT2Tokenizer", "added_tokens_decoder": decoder, "eos_token": "<end>"}
    vocab.with_name("tokenizer_config.json").write_text(json.dumps(config))
    assert encoded("bpe", vocab, ["a <m><end>"], parse_special=True) == [[0, 8, 7]]
    assert described("bpe", vocab).special_ids == {7, 8}


def test_with_nothing_to_borrow_it_is_described_but_does_not_run(vocab):
    vocab.with_name("tokenizer_config.json").unlink()
    assert "pre-tokenizer" in described("bpe", vocab).unstored
    with pytest.raises(TokequivError, match="do not say how text is split"):
        opened("bpe", vocab)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("merges.txt", "a z\n", r"merges\.txt.*needs 'az'"),
        ("merges.txt", "a b\nab\n", r"merges\.txt.*not two tokens"),
        ("merges.txt", "", r"merges\.txt.*empty"),
        ("vocab.json", "[1]", r"vocab\.json.*not a table"),
        ("vocab.json", '{"a": "0"}', r"vocab\.json.*not a whole number"),
        ("vocab.json", '{"a": 0, "b": 0}', r"vocab\.json.*both have the id 0"),
        ("added_tokens.json", '{"a": null}', r"added_tokens\.json.*not an id"),
        ("added_tokens.json", '{"z": 1099511627776}', "limit"),
    ],
)
def test_bad_files_are_named(vocab, name, text, message):
    vocab.with_name(name).write_text(text)
    with pytest.raises(TokequivError, match=message):
        described("bpe", vocab)
