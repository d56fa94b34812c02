import contextlib
import json
import shutil
from functools import cache
from pathlib import Path

import pytest

import bare
import real
from auditing import demo_copy
from bare import ByMethod
from source_files import write_byte_tokenizer
from tokequiv.adapters import js_package
from tokequiv.adapters.base import EngineSettings
from tokequiv.adapters.chat_template import CLOCK
from tokequiv.adapters.sources import resolve
from tokequiv.adapters.table import open_engine
from tokequiv.errors import EngineMissingError, TokequivError

PLAIN = {"add_special": False, "parse_special": True}
CONVERSATION = {"messages": [{"role": "user", "content": "é"}], "add_generation_prompt": True}


@cache
def pinned_bundle():
    real.need_program("node")
    try:
        return js_package.find_bundle(EngineSettings())[0]
    except EngineMissingError as error:
        return real.missing(error)


@pytest.fixture
def start():
    pinned_bundle()
    with contextlib.ExitStack() as stack:
        yield lambda location, **settings: stack.enter_context(
            contextlib.closing(ByMethod(open_engine(resolve(f"js:{location}"), EngineSettings(**settings))))
        )


@pytest.fixture
def folder(tmp_path):
    return write_byte_tokenizer(tmp_path / "model" / "tokenizer.json").parent


def configure(folder, **config):
    (folder / "tokenizer_config.json").write_text(json.dumps(config), "utf-16")


def install(project, version):
    package = project / "node_modules" / js_package.PACKAGE
    (package / "dist").mkdir(parents=True)
    (package / "package.json").write_text('{"type": "module"}')
    code = pinned_bundle().read_text().replace(f'"{js_package.PINNED_VERSION}"', f'"{version}"')
    (package / "dist" / "transformers.min.js").write_text(f"console.log('noise');{code}")
    return package


def test_gpt2_with_the_librarys_own_defect_left_in(start):
    engine = start(real.model("gpt2"))
    assert (engine.version, engine.traits) == (js_package.PINNED_VERSION, {"empty-decode"})
    assert "pinned" in engine.notes[0]
    assert engine.encode(["Hello world", "<|endoftext|>", " \x85a", ""], **PLAIN) == [
        [15496, 995],
        [50256],
        [1587, 227, 64],
        [],
    ]
    spaced, special, empty = engine.decode([[14512], [50256, 64], []], skip_special=True)
    assert (spaced, special, empty.kind) == (" !=", "a", "error")
    with pytest.raises(NotImplementedError):
        engine.encode(["a"], add_special=False, parse_special=False)


def test_specials_pairs_and_the_streamer(start):
    engine = start(real.model("mistral"))
    assert engine.encode(["a"], add_special=True, parse_special=True) == [[1, 264]]
    assert engine.serving().special_ids == {"bos": 1, "eos": 2}
    assert engine.pair([("a", "b")]) == [{"ids": [1, 264, 1, 287], "type_ids": [0, 0, 1, 1]}]
    assert engine.stream([((), (264, 287, 2))], skip_special=False) == [["a ", "b", "</s>"]]
    # TextStreamer never sees the prompt's text, and so loses the space after it.
    assert engine.stream([((264,), (287, 2))], skip_special=True) == [["b"]]


def test_text_crosses_the_pipe_unchanged(start, folder):
    path = folder / "tokenizer.json"
    path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    engine = start(folder)
    texts = ["a\u2028\u2029\r\n\0", "🙂" * 30_000]
    ids = engine.encode(texts, **PLAIN)
    assert ids == [list(text.encode()) for text in texts]
    assert engine.decode(ids, skip_special=False) == texts
    for call in (engine.serving, lambda: engine.chat([CONVERSATION])):
        with pytest.raises(NotImplementedError):
            call()


@pytest.mark.parametrize(
    ("name", "text"), [("MgpstrTokenizerFast", "ab"), ("VitsTokenizer", "b"), ("Tensor", "ab"), (None, "ab")]
)
def test_the_class_is_the_one_that_auto_tokenizer_takes(start, folder, name, text):
    configure(folder, tokenizer_class=name)
    assert start(folder).decode([[97, 98]], skip_special=False) == [text]


def test_chat_uses_its_own_renderer_and_named_templates(start, folder):
    templates = {"default": "{{ messages[0].content }}{{ '>' if add_generation_prompt }}", "other": "x"}
    configure(folder, chat_template=[{"name": key, "template": value} for key, value in templates.items()])
    usual, other, absent = start(folder).chat(
        [{**CONVERSATION, "template": t} for t in (None, "other", "no")]
    )
    assert (bytes(usual), bytes(other), absent.kind) == ("é>".encode(), b"x", "error")


def test_a_template_sees_the_fixed_clock_in_any_time_zone(start, folder, monkeypatch):
    monkeypatch.setenv("TZ", "Pacific/Kiritimati")
    configure(folder, chat_template="{{ strftime_now('%d %b %Y %H') }}")
    assert start(folder).chat([CONVERSATION]) == [list(CLOCK.strftime("%d %b %Y %H").encode())]


def test_a_template_in_its_own_file_is_passed_with_a_note(start, folder):
    configure(folder)
    (folder / "chat_template.jinja").write_text("{{ messages[0].role }}")
    engine = start(folder)
    assert engine.chat([CONVERSATION]) == [list(b"user")]
    assert "chat_template.jinja" in engine.notes[1]


def test_a_file_that_it_refuses_gets_a_short_message(start, folder):
    path = folder / "tokenizer.json"
    path.write_text(path.read_text().replace('"ByteLevel"', '"Unheard"'))
    with pytest.raises(TokequivError, match=r"(?s)does not load it.*Unheard") as caught:
        start(folder)
    assert len(str(caught.value)) < 500


def test_the_named_package_comes_before_the_projects_own(start, folder, tmp_path, monkeypatch):
    install(tmp_path, "own")
    package = install(tmp_path / "elsewhere", "named")
    monkeypatch.chdir(folder)
    assert start(folder).version == "own"
    assert start(folder, js_package=package).version == "named"
    for named in (tmp_path / "elsewhere", package / "dist" / "transformers.min.js"):
        assert js_package.find_bundle(EngineSettings(js_package=named))[0].is_relative_to(package)
    with pytest.raises(TokequivError, match=r"no build of transformers\.js"):
        start(folder, js_package=Path("gone"))


def test_without_node_it_is_missing(start, folder, monkeypatch):
    monkeypatch.setenv("PATH", str(folder))
    with pytest.raises(EngineMissingError, match="Install Node"):
        start(folder)


def test_offline_needs_a_whole_copy_in_the_cache(start, folder, tmp_path, monkeypatch):
    copy = tmp_path / "js" / pinned_bundle().name
    monkeypatch.setenv("TOKEQUIV_CACHE", str(tmp_path))
    copy.parent.mkdir()
    copy.write_text("damaged")
    with pytest.raises(EngineMissingError, match="offline"):
        start(folder, offline=True)
    shutil.copy(pinned_bundle(), copy)
    assert start(folder, offline=True).version == js_package.PINNED_VERSION


@pytest.mark.slow
def test_the_first_use_fetches_it_and_checks_its_hash(start, folder, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("TOKEQUIV_CACHE", str(tmp_path / "cache"))
    with monkeypatch.context() as patch:
        patch.setattr(js_package, "_PINNED_BUNDLE_SHA256", "another")
        with pytest.raises(EngineMissingError, match="pinned hash"):
            start(folder)
    assert not (tmp_path / "cache").exists()
    caplog.set_level("INFO", "tokequiv")
    assert start(folder).encode(["a"], **PLAIN) == [[97]]
    assert "Fetching transformers.js" in caplog.text


@pytest.mark.slow
@pytest.mark.plumbing
@pytest.mark.parametrize("version", ["0.2.0", "2.17.2", "3.8.1"])
def test_the_other_packages_and_releases(tmp_path, version):
    pinned_bundle()
    if version == "2.17.2":
        with pytest.raises(TokequivError, match="--merges-as-strings"):
            open_engine(resolve(f"js@{version}:demo"), EngineSettings())
    path = demo_copy(tmp_path, lambda c: c["model"].update(merges=list(map(" ".join, c["model"]["merges"]))))
    with contextlib.closing(
        ByMethod(open_engine(resolve(f"js@{version}:{path}"), EngineSettings()))
    ) as engine:
        texts = ["Hello world", "a</s>b"]
        for add_special in (False, True):
            expected = bare.encoded("hf", path, texts, add_special=add_special, parse_special=True)
            assert engine.encode(texts, add_special=add_special, parse_special=True) == expected
        assert bare.decode(engine, expected[0], skip_special=True) == texts[0]
        assert engine.pair([("a", "b")])[0]["ids"][0] == 1
        assert engine.version == version
        if version != "0.2.0":
            assert engine.serving().special_ids == {"bos": 1, "eos": 2}
