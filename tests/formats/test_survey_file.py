import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import toml_samples
from tokequiv.errors import TokequivError
from tokequiv.formats.survey_file import Model, parse_models, read_models
from tokequiv.survey.rows import folder_name

MODEL = 'version = 1\n[[model]]\nsources = ["a"]\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_model_takes_the_defaults_that_it_does_not_set(tmp_path, encoding):
    lines = ["version = 1", 'profile = "quick"', 'engines = ["js"]', 'depends = "bin"']
    lines += ["[[model]]", 'sources = ["é/a", "b"]']
    lines += [
        "[[model]]",
        'name = "c"',
        'sources = "c"',
        "engines = []",
        "llama-lib = 'C:\\x'",
        'cache-key = "7"',
    ]
    (path := tmp_path / "survey.toml").write_bytes("\r\n".join(lines).encode(encoding))
    assert read_models(path) == [
        Model("é/a vs b", ["é/a", "b"], {"profile": "quick", "engines": ["js"]}, ["bin"]),
        Model("c", ["c"], {"profile": "quick", "engines": [], "llama_lib": "C:\\x"}, ["bin"], "7"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "there is no model"),
        ("version = 2\nnew = 1", "reads version 1, not 2"),
        ('[[model]]\nsources = "a"', "`version = 1` is missing"),
        ("version = 1\n[[models]]", "the key 'models' is none of"),
        ('version = 1\n[model]\nsources = "a"', "write [[model]]"),
        ('version = 1\n[[model]]\nsources = "C:\\models"', "single quotes"),
        ("version = 1\n[[model]]", "'sources' must name"),
        (MODEL + '[[model]]\nsources = "a"', "number 2, the name 'a' is taken"),
        (MODEL + 'profile = "fast"', "none of quick, default, full"),
        (MODEL + "seed = -1", "from 0 up"),
        (MODEL + "timeout = nan", "seconds above 0"),
        (MODEL + 'strict = "no"', "true or false"),
        (MODEL + 'accept = "a\\u0000"', "NUL"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(TokequivError, match=rf"^s\.toml: .*{re.escape(message)}"):
        parse_models(text, "s.toml")


@given(toml_samples.damaged(toml_samples.SURVEY_FILES) | st.sampled_from(toml_samples.SURVEY_FILES))
def test_a_damaged_file_is_used_or_refused(text):
    toml_samples.use_or_refuse_survey_file(text)


def test_each_name_gets_a_safe_folder_of_its_own():
    names = [
        "a",
        "A",
        "a/b",
        "a-b",
        "..",
        "../a",
        "/a",
        "con",
        "nul.txt",
        "a.",
        "-a",
        "模型",
        "a" * 300,
        "a" * 301,
    ]
    folders = dict(zip(names, map(folder_name, names), strict=True))
    assert len(set(folders.values())) == len(names)
    assert [name for name, folder in folders.items() if name == folder] == ["a", "a-b"]
    assert all(re.fullmatch("[a-z0-9][a-z0-9-]{0,63}", folder) for folder in folders.values())
    assert "hunter22" not in folder_name("server:http://me:hunter22@127.0.0.1")


def test_cr_alone_ends_a_line(tmp_path):
    (path := tmp_path / "survey.toml").write_text(MODEL, newline="\r")
    assert read_models(path) == parse_models(MODEL, path)
