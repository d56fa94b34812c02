import io
import json
import shutil

import pytest
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto

import real
from auditing import DEMO
from bare import (
    FRAGMENTS,
    corpus_lines,
    described,
    differing,
    encoded,
    llama_cpp,
    mixtures,
    opened,
    tokenizer_for,
)
from tokequiv.errors import TokequivError
from tokequiv.formats.write_gguf import write_gguf
from tokequiv.formats.write_tokenizer_json import write_tokenizer_json

USER = ["[X]", "[X]+", "a.b"]
SETTINGS = {
    "nfkc": {},
    "identity": {"normalization_rule_name": "identity"},
    "spaces kept": {"remove_extra_whitespaces": False, "byte_fallback": True},
    "no prefix": {"add_dummy_prefix": False},
    "suffix": {"treat_whitespace_as_suffix": True},
    "user-defined": {"user_defined_symbols": USER},
    "like Gemma": {
        "user_defined_symbols": USER,
        "normalization_rule_name": "identity",
        "add_dummy_prefix": False,
        "remove_extra_whitespaces": False,
    },
}


def trained(folder, **settings):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(line for line in corpus_lines() if line.isascii()),
        model_writer=model,
        vocab_size=500,
        hard_vocab_limit=False,
        num_threads=1,
        minloglevel=2,
        **settings,
    )
    (folder / "any name").write_bytes(model.getvalue())
    return folder / "any name"


def unlike_sentencepiece(path, texts):
    description = described("spm", path)
    tokenizer = tokenizer_for(description)
    expected, actual = encoded("spm", path, texts), list(map(tokenizer.encode, texts))
    if description.model == "Unigram":  # the same pieces in another order are a tie
        expected, actual = ([sorted(ids) for ids in side] for side in (expected, actual))
    return differing(texts, expected, actual)


@pytest.mark.parametrize(
    ("model_type", "name"),
    [
        *((kind, name) for kind in ("bpe", "unigram") for name in SETTINGS),
        ("char", "nfkc"),
    ],
)
def test_the_description_encodes_like_sentencepiece(tmp_path, model_type, name):
    path = trained(tmp_path, model_type=model_type, **SETTINGS[name])
    fragments = [each for each in FRAGMENTS + USER if each != "\r\n"]  # see the next test
    assert unlike_sentencepiece(path, mixtures(600, fragments)) == []


def test_the_charsmap_of_tokenizers_takes_crlf_for_one_character(tmp_path):
    path = trained(tmp_path, model_type="bpe", **SETTINGS["spaces kept"])
    assert unlike_sentencepiece(path, ["\r", "\n", "\n\r", "\r\n"]) == ["\r\n"]


def test_user_defined_runs_of_spaces(tmp_path):
    settings = SETTINGS["like Gemma"] | {"user_defined_symbols": ["▁▁", "▁▁▁", "\n"]}
    assert unlike_sentencepiece(trained(tmp_path, model_type="bpe", **settings), mixtures()) == []


def test_a_user_defined_piece_survives_the_charsmap(tmp_path):
    path = trained(tmp_path, user_defined_symbols=["\n"])
    assert unlike_sentencepiece(path, ["a\n", "a\n\n", "a\n b"]) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tokenizer.model.v1", "mistral_instruct_tokenizer_241114.model.v7"])
def test_mistral_is_described_exactly(name):
    path = real.mistral_file(name)
    words = [piece.replace("▁", " ").removeprefix(" ") for piece in described("spm", path).tokens[1100:]]
    assert unlike_sentencepiece(path, words + mixtures(3000, [*FRAGMENTS, "[REF]", "[/REF]"])) == []


def test_t5_is_described_with_its_charsmap():
    assert unlike_sentencepiece(real.model("t5") / "spiece.model", mixtures()) == []


def test_a_file_cut_between_pieces_loads_in_sentencepiece_and_is_refused_here(tmp_path):
    whole = (real.model("t5") / "spiece.model").read_bytes()
    cut = ModelProto(pieces=ModelProto.FromString(whole).pieces[:700]).SerializeToString()
    assert whole.startswith(cut)
    assert sentencepiece.SentencePieceProcessor(model_proto=cut).get_piece_size() == 700
    (tmp_path / "cut.model").write_bytes(cut)
    for load in (described, opened):
        with pytest.raises(TokequivError, match=r"cut\.model.*cut off after 700 pieces"):
            load("spm", tmp_path / "cut.model")


def test_a_file_cut_anywhere_is_refused(tmp_path):
    whole = (DEMO / "tokenizer.model").read_bytes()
    for size in [*range(0, len(whole), 997), *range(len(whole) - 60, len(whole))]:
        (tmp_path / "cut.model").write_bytes(whole[:size])
        with pytest.raises(TokequivError, match=r"cut\.model"):
            described("spm", tmp_path / "cut.model")


def test_specials_are_added_only_as_the_config_says(tmp_path):
    path = shutil.copyfile(DEMO / "tokenizer.model", tmp_path / "tokenizer.model")
    assert "post-processor" in described("spm", path).unstored
    with pytest.raises(NotImplementedError, match="add_bos_token"):
        encoded("spm", path, [""], add_special=True)
    for bos, eos, expected in [(True, False, [1]), (True, True, [1, 2]), (False, False, [])]:
        config = {"add_bos_token": bos, "add_eos_token": eos}
        (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
        assert encoded("spm", path, [""], add_special=True) == [expected]
        assert tokenizer_for(described("spm", path)).encode("") == expected


def test_options_that_it_cannot_honour_are_declined():
    with opened("spm", DEMO / "tokenizer.model") as engine:
        assert engine.decode([[1, 2], []], skip_special=True) == ["", ""]
        with pytest.raises(NotImplementedError):
            engine.decode([[1]], skip_special=False)
        with pytest.raises(NotImplementedError):
            engine.encode(["<s>"], add_special=False, parse_special=True)


def test_renumbered_configs_do_not_leak_into_its_own_ids(tmp_path):
    path = shutil.copyfile(DEMO / "tokenizer.model", tmp_path / "tokenizer.model")
    shutil.copy(real.model("xlmr") / "config.json", tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"bos_token": "<s>", "pad_token": "<pad>"}')
    serving = described("spm", path).serving
    assert (serving.special_ids, serving.contradictions) == ({"unk": 0, "bos": 1, "eos": 2}, ())


@pytest.mark.slow
def test_mistral_becomes_a_tokenizer_json_for_hf_and_js(tmp_path):
    real.need_program("node")
    path, out = real.mistral_file(), tmp_path / "tokenizer.json"
    write_tokenizer_json(described("spm", path), out)
    texts = mixtures(3000) + [line for line in corpus_lines() if "s>" not in line]
    expected = encoded("spm", path, texts)
    for engine in ("hf", "js"):
        assert differing(texts, expected, encoded(engine, out, texts, parse_special=True)) == []
    with opened("spm", path) as spm, opened("hf", out) as hf:
        ids = expected + [[index] for index in range(259, 32000)]
        assert differing(ids, spm.decode(ids, skip_special=True), hf.decode(ids, skip_special=True)) == []


@pytest.mark.parametrize("engine", ["gguf", "llamacpp"])
def test_user_defined_pieces_reach_a_gguf(tmp_path, engine):
    settings = SETTINGS["like Gemma"] | {"user_defined_symbols": ["▁▁", "[X]"], "byte_fallback": True}
    path, out = trained(tmp_path, model_type="bpe", **settings), tmp_path / "out.gguf"
    write_gguf(described("spm", path), out)
    texts = mixtures(500, [each for each in FRAGMENTS if each != "▁"] + ["[X]"])
    with llama_cpp(out) if engine == "llamacpp" else opened(engine, out) as running:
        actual = running.encode(texts, add_special=False, parse_special=False)
    assert differing(texts, encoded("spm", path, texts), actual) == []
