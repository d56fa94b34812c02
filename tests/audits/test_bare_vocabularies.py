"""vocab.txt, speech models' characters and RWKV's vocabulary, against their libraries and with faults."""

import json
import runpy
import shutil

import pytest

import bare
import real
from auditing import audit, new_findings
from tokequiv.errors import TokequivError
from tokequiv.formats.write_gguf import write_gguf

FEW = "same_ or hazards or ordinary_texts or stop_tokens or pairs"
RWKV = "rwkv_vocab_v20230424.txt"
RESAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "blank lines at the end": lambda text: f"{text}\n \n".encode(),
    "no last line end": lambda text: text.rstrip("\n").encode(),
}


def copy_of(name, folder, **config):
    shutil.copytree(real.model(name), folder, ignore=shutil.ignore_patterns("tokenizer.json"))
    path = folder / "tokenizer_config.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | config))
    return folder


def test_bert_agrees_with_its_vocab_txt_and_configs(tmp_path):
    report = audit(real.model("bert"), copy_of("bert", tmp_path / "bare"), cases=f"{FEW} or proof")
    assert (report.verdict, report.sources[1].engine, report.sources[1].proof.result) == (
        "agree",
        "wordpiece",
        "proved",
    )


@pytest.mark.parametrize("name", [None, "MPNetTokenizer"])
def test_the_config_beside_a_vocab_txt_counts(tmp_path, name):
    cased = copy_of("bert", tmp_path / "cased", do_lower_case=False, tokenizer_class=name)
    (finding,) = new_findings(audit(real.model("bert"), cased, cases="same_ or ordinary_texts"))
    assert finding.stage == "normalizer" and "lowercase" in finding.cause


def test_a_vocab_txt_alone_borrows_its_stages(tmp_path):
    lines = (real.model("bert") / "vocab.txt").read_text("utf-8").replace("\nhello\n", "\nhullo\n")
    (path := tmp_path / "vocab.txt").write_text(lines, "utf-8")
    (finding,) = new_findings(audit(real.model("bert"), path, cases="same_"))
    assert finding.stage == "model" and "hello" in finding.cause
    with pytest.raises(TokequivError, match="does not say how text is split"):
        bare.engine("wordpiece", path)


def test_a_vocab_txt_is_found_when_asked_for():
    from tokequiv.adapters.sources import resolve_all

    found = resolve_all([str(real.model("bert"))], engines=["wordpiece"]).sources
    assert [source.path.name for source in found] == ["tokenizer.json", "vocab.txt"]


@pytest.mark.parametrize("resave", RESAVED.values(), ids=RESAVED)
@pytest.mark.parametrize(
    ("engine", "text"),
    [("wordpiece", "[PAD]\n[UNK]\n\u2028\n##a\n"), ("rwkv", "1 '\\n' 1\n2 b'\\x80' 1\n3 \"' \u2028\" 5\n")],
)
def test_a_file_as_users_save_it(tmp_path, engine, text, resave):
    from tokequiv.adapters.sources import resolve

    (path := tmp_path / "vocab.txt").write_bytes(text.encode())
    clean = bare.described(engine, path).tokens
    path.write_bytes(resave(text))
    assert (resolve(str(path)).engine, bare.described(engine, path).tokens) == (engine, clean)
    assert len(clean) == 4


@pytest.mark.parametrize(
    ("engine", "text", "cause"),
    [
        ("wordpiece", "[PAD]\n\n[UNK]\n", "line 2 is blank"),
        ("rwkv", "1 'a' 1\n\n2 print('b') 1\n", "line 3 is not an id, a quoted token"),
        ("rwkv", "1 'é' 1\n", "has 2 bytes"),
        ("rwkv", "1 'a' 1\n1 'b' 1\n", "one id"),
    ],
)
def test_a_bad_line_is_named(tmp_path, engine, text, cause):
    (tmp_path / "vocab.txt").write_text(text, "utf-8")
    with pytest.raises(TokequivError, match=cause):
        bare.described(engine, tmp_path / "vocab.txt")


@pytest.mark.slow
@pytest.mark.parametrize("ignores_case", [False, True])
def test_characters_agree_with_transformers(tmp_path, ignores_case):
    real.need_module("transformers")
    folder = copy_of("wav2vec2", tmp_path / "speech", do_lower_case=ignores_case)
    if ignores_case:  # as a fine-tune has it, with tokens that strip no spaces
        (folder / "added_tokens.json").write_text('{"<noise>": 32}')
    report = audit(folder, f"transformers:{folder}")
    assert (report.verdict, report.sources[0].engine, new_findings(report)) == ("agree", "chars", [])


def test_two_swapped_characters_are_found(tmp_path):
    folder = copy_of("wav2vec2", tmp_path / "speech")
    vocab = json.loads((folder / "vocab.json").read_bytes())
    (folder / "vocab.json").write_text(json.dumps(vocab | {"Q": vocab["Z"], "Z": vocab["Q"]}))
    (finding,) = new_findings(audit(real.model("wav2vec2"), folder, cases=FEW))
    assert finding.stage == "model" and "'Q'" in finding.cause


@pytest.mark.slow
@pytest.mark.library
def test_rwkv_agrees_with_its_package_and_with_llama_cpp(tmp_path):
    path, texts = real.rwkv_package() / RWKV, [*bare.mixtures(), *bare.corpus_lines(), "ab " * 3000]
    own = runpy.run_path(str(real.rwkv_package() / "rwkv_tokenizer.py"))["TRIE_TOKENIZER"](path)
    expected = list(map(own.encode, texts))
    write_gguf(bare.described("rwkv", path), gguf := tmp_path / "rwkv.gguf")
    for opened in (bare.opened("rwkv", path), bare.opened("gguf", gguf), bare.vendored_llama_cpp(gguf)):
        with opened as engine:
            assert not bare.differing(
                texts, expected, engine.encode(texts, add_special=True, parse_special=True)
            )
            assert engine.decode(expected, skip_special=False) == texts
    assert audit(path, gguf, cases=FEW).verdict == "agree"


def test_a_lost_rwkv_token_is_found(tmp_path):
    lines = (real.rwkv_package() / RWKV).read_text("utf-8").split("\n")[:2000]
    (tmp_path / "whole.txt").write_text("\n".join(lines), "utf-8")
    (tmp_path / "lost.txt").write_text("\n".join(line for line in lines if " 'ab' " not in line), "utf-8")
    findings = new_findings(audit(tmp_path / "whole.txt", tmp_path / "lost.txt", cases=FEW))
    assert [(each.stage, "'ab'" in each.cause) for each in findings] == [("model", True)]
