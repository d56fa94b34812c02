import hashlib
import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bare
import real
from bare import tokenizer_for
from derived import write_rank_file
from tokequiv.adapters.base import EngineSettings
from tokequiv.adapters.library import open_library
from tokequiv.adapters.stepwise import Stepwise
from tokequiv.adapters.table import describe
from tokequiv.errors import TokequivError
from tokequiv.formats.description import AddedToken
from tokequiv.formats.rank_file import RankedVocabulary, describe_ranked, read_ranked
from tokequiv.formats.surface import unspell_bytes
from tokequiv.formats.tokenizer_json import read_tokenizer_json, to_tokenizer_json

TEXTS = [
    "",
    "Hello,  world's 1234567!\n\n",
    "e\u0308 🦙 नमस्ते\r\n\t x",
    "a  \n  b \n",
    "<|endoftext|> a<s>[INST]",
]
BYTES = {bytes([byte]): byte for byte in range(256)}


@pytest.fixture(autouse=True, scope="module")
def installed():
    real.need_module("tiktoken")


def ranks_of(description):
    added = {token.id for token in description.added}
    return {unspell_bytes(piece): i for i, piece in enumerate(description.tokens) if i not in added}


def encode_all(engine, parse_special=True):
    return engine.encode(TEXTS, add_special=False, parse_special=parse_special)


def encode_described(description):
    return list(map(tokenizer_for(description).encode, TEXTS))


@pytest.fixture(scope="module")
def gpt2():
    return read_tokenizer_json(real.tokenizer_json("gpt2"))


@pytest.fixture
def small_reference(tmp_path):
    """It has what no single pattern can say: a normalizer, two splits and an added token that strips."""
    ranks = BYTES | {b"12": 256, b"ab": 257, "ë".encode(): 258}
    added = [AddedToken(259, "<s>", special=True), AddedToken(260, "[INST]", lstrip=True)]
    description = describe_ranked(RankedVocabulary(ranks, r"\s*\S+|\s+", added))
    digits = {"type": "Digits", "individual_digits": True}
    stages = {"normalizer": [{"type": "NFC"}], "pre_tokenizer": [digits, *description.pre_tokenizer]}
    path = tmp_path / "tokenizer.json"
    path.write_text(json.dumps(to_tokenizer_json(replace(description, **stages))))
    return bare.source("hf", path), ranks


@pytest.mark.parametrize("parse_special", [True, False])
def test_rank_file_borrows_every_stage(small_reference, tmp_path, parse_special):
    reference, ranks = small_reference
    engine = bare.engine("tiktoken", write_rank_file(tmp_path / "r", ranks), reference=reference)
    assert encode_all(engine, parse_special) == encode_all(bare.engine("hf", reference.path), parse_special)
    assert bare.encode(engine, "12e\u0308 [INST]") == [49, 50, 258, 260]
    assert bare.decode(engine, [259, 257, 260]) == "<s>ab[INST]"
    assert bare.decode(engine, [259, 257, 260], skip_special=True) == "ab[INST]"
    with pytest.raises(NotImplementedError):
        bare.encode(engine, "a", add_special=True)
    description = describe(engine.source, engine.settings)
    assert description.unstored == {"added-tokens", "normalizer", "pre-tokenizer", "post-processor"}
    assert encode_described(description) == encode_all(engine)


def test_borrowing_hides_no_fault_of_the_file(small_reference, tmp_path):
    reference, ranks = small_reference
    engine = bare.engine(
        "tiktoken", write_rank_file(tmp_path / "r", ranks | {b"ab": 259}), reference=reference
    )
    assert bare.encode(engine, "ab<s>") == [259, 60, 115, 62]


def test_rank_file_alone_is_described_but_not_run(tmp_path):
    path = write_rank_file(tmp_path / "r", BYTES)
    assert "pre-tokenizer" in describe(bare.source("tiktoken", path), EngineSettings()).unstored
    with pytest.raises(TokequivError, match="holds no split pattern"):
        bare.engine("tiktoken", path)


def test_derived_merges_are_gpt2s_own(gpt2):
    assert describe_ranked(RankedVocabulary(ranks_of(gpt2))).merges == gpt2.merges


@given(st.lists(st.text("ab", min_size=2, max_size=5), unique=True, min_size=8), st.lists(st.text("ab")))
def test_derived_merges_encode_like_tiktoken_in_any_order_of_ranks(tokens, texts):
    import tiktoken

    ranks = BYTES | {token.encode(): 256 + rank for rank, token in enumerate(tokens)}
    encoding = tiktoken.Encoding("test", pat_str=".+", mergeable_ranks=ranks, special_tokens={})
    tokenizer = tokenizer_for(describe_ranked(RankedVocabulary(ranks, ".+")))
    for text in [*texts, *tokens, "".join(tokens)]:
        assert tokenizer.encode(text) == encoding.encode(text)


def test_pattern_keeps_its_meaning_in_the_other_regex_dialect():
    pattern = r"\p{N}{1,3}+|[$^a]++|\s++$|\s"
    steps = describe_ranked(RankedVocabulary(BYTES, pattern)).pre_tokenizer
    words = Stepwise(open_library("tokenizers"), pattern).splitter(steps)("1234 \n$a  ")
    assert words == ["123", "4", "Ġ", "Ċ", "$a", "ĠĠ"]


def test_named_encoding_comes_from_tiktokens_cache(gpt2, tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    with pytest.raises(TokequivError, match=r"not in tiktoken's cache.*--offline"):
        bare.engine("tiktoken", "r50k_base", offline=True)
    # GPT-2's ranks are that file byte for byte: tiktoken checks its hash.
    url = b"https://openaipublic.blob.core.windows.net/encodings/r50k_base.tiktoken"
    write_rank_file(tmp_path / hashlib.sha1(url).hexdigest(), ranks_of(gpt2))
    engine = bare.engine("tiktoken", "r50k_base", offline=True)
    reference = bare.engine("hf", real.tokenizer_json("gpt2"))
    for parse_special in (True, False):
        assert encode_all(engine, parse_special) == encode_all(reference, parse_special)
    assert encode_described(describe(engine.source, engine.settings)) == encode_all(engine)


def test_unknown_name_lists_the_encodings():
    with pytest.raises(TokequivError, match="cl100k_base"):
        bare.engine("tiktoken", "cl100k", offline=True)


@pytest.mark.slow
def test_tekken():
    engine = bare.engine("tiktoken", real.mistral_file("tekken_240718.json"))
    assert bare.encode(engine, "<s>[INST]a<SPECIAL_999>") == [1, 3, 1097, 999]
    assert bare.decode(engine, [1, 1097], skip_special=True) == "a"
    assert engine.serving().special_ids["eos"] == 2
    description = describe(engine.source, engine.settings)
    assert len(description.pieces) == 131_072
    assert encode_described(description) == encode_all(engine)


def tekken(version="v13", size=3, **more):
    config = {"pattern": ".", "default_vocab_size": size, "default_num_special_tokens": 2, "version": version}
    return json.dumps({"config": config, "vocab": [{"rank": 0, "token_bytes": "YQ=="}], **more})


def test_tekken_that_lists_its_special_tokens(tmp_path):
    (tmp_path / "t").write_text(tekken(special_tokens=[{"rank": 0, "token_str": "[THINK]"}]))
    assert describe_ranked(read_ranked(tmp_path / "t")).pieces == ["[THINK]", "<SPECIAL_1>", "a"]


def test_rank_file_as_windows_saves_it(tmp_path):
    (tmp_path / "r").write_bytes("YQ== 0\r\n\r\nYg==\t1 \r\n= 2".encode("utf-16"))
    assert read_ranked(tmp_path / "r").ranks == {b"a": 0, b"b": 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("YQ== 0\nYg==", "line 2"),
        ("a! 0", "line 1"),
        ("YQ== 0\nYg== 0", "same rank"),
        ("YQ== -1", "not from 0"),
        ("YQ== 99999999999", "not from 0"),
        ("\n", "no tokens"),
        ("{}", "'config' is missing"),
        (tekken(), "'special_tokens' is missing"),
        (tekken(size="3"), "not both integers"),
        (tekken("v3", size=9), "asks for 9 ids"),
    ],
)
def test_bad_file_gets_one_message(tmp_path, content, message):
    (tmp_path / "r").write_text(content)
    with pytest.raises(TokequivError, match=message):
        read_ranked(tmp_path / "r")
