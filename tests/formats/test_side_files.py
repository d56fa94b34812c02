import json

import pytest

import real
from bare import described
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description, Serving
from tokequiv.formats.side_files import read_serving

VOCABULARY = Description("BPE", ["<s>", "</s>", "<turn>", "<call>", "a"])


@pytest.fixture
def serving(tmp_path):
    def read(**files):
        for name, content in files.items():
            (tmp_path / f"{name}.json").write_text(json.dumps(content), encoding="utf-8-sig")
        return read_serving(tmp_path, VOCABULARY)

    return read


def test_a_bare_file_says_nothing(serving):
    assert serving() == read_serving(None, VOCABULARY) == Serving()


def test_the_stop_set_is_whole(serving):
    found = serving(
        tokenizer_config={"eos_token": {"content": "<turn>"}, "bos_token": None},
        config={"text_config": {"eos_token_id": 1, "bos_token_id": 0, "pad_token_id": -1}},
        generation_config={"eos_token_id": [1, 2, 3]},
    )
    assert found == Serving({"eos": 2}, frozenset({1, 2, 3}), {}, ())


def test_ids_stand_in_for_names(serving):
    found = serving(config={"eos_token_id": None, "text_config": {"eos_token_id": [2, 1], "bos_token_id": 0}})
    assert found == Serving({"bos": 0, "eos": 2}, frozenset({1, 2}))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"special_tokens_map": {"eos_token": "</s>"}}, "but special_tokens_map.json says '</s>'"),
        ({"generation_config": {"eos_token_id": 1}}, "but generation_config.json has eos_token_id [1]"),
        ({"config": {"eos_token_id": 1}}, "but config.json has eos_token_id [1]"),
        ({"config": {"bos_token_id": 1}}, "but config.json has bos_token_id [1]"),
        ({"config": {"eos_token_id": [2, 3]}, "generation_config": {"eos_token_id": 2}}, "[2, 3], but"),
        ({"generation_config": {"eos_token_id": [2, 99]}}, "ends at id 4"),
        ({"tokenizer_config": {"eos_token": "<gone>"}}, "the vocabulary lacks"),
        ({"added_tokens": {"<call>": 7}}, "the id 7, but the vocabulary gives it 3"),
    ],
)
def test_contradictions(serving, files, words):
    found = serving(**{"tokenizer_config": {"bos_token": "<s>", "eos_token": "<turn>"}, **files})
    assert any(words in sentence for sentence in found.contradictions), found.contradictions


def test_templates_in_the_order_that_transformers_takes_them(serving, tmp_path):
    assert serving(chat_template={"chat_template": "json"}).chat_templates == {"default": "json"}
    named = [{"name": "default", "template": "one"}, {"name": "rag", "template": "two"}]
    assert serving(tokenizer_config={"chat_template": named}).chat_templates == {
        "default": "one",
        "rag": "two",
    }
    (tmp_path / "chat_template.jinja").write_bytes("é\r\n".encode("utf-16"))
    (tmp_path / "additional_chat_templates").mkdir()
    (tmp_path / "additional_chat_templates" / "tool_use.jinja").write_text("tools")
    assert serving().chat_templates == {"default": "é\n", "tool_use": "tools"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("config", []),
        ("generation_config", {"eos_token_id": "2"}),
        ("tokenizer_config", {"eos_token": 2}),
        ("tokenizer_config", {"chat_template": [1]}),
        ("tokenizer_config", {"added_tokens_decoder": {"x": {}}}),
    ],
)
def test_malformed_files_are_named(serving, name, content):
    with pytest.raises(TokequivError, match=f"{name}.json"):
        serving(**{name: content})


def test_smollm2():
    found = described("hf", real.tokenizer_json("smollm2")).serving
    assert (found.special_ids, found.stop_ids) == ({"bos": 1, "eos": 2, "unk": 0, "pad": 2}, {2})
    assert "<|im_start|>" in found.chat_templates["default"]


@pytest.mark.slow
@pytest.mark.parametrize("name", [*real.HUB, *real.NPM])
def test_real_folders_do_not_contradict_themselves(name):
    source = (
        ("chars", real.model(name) / "vocab.json")
        if name == "wav2vec2"
        else ("hf", real.tokenizer_json(name))
    )
    assert described(*source).serving.contradictions == ()


def test_templates_of_one_folder_that_differ_contradict_each_other(serving, tmp_path):
    (tmp_path / "chat_template.jinja").write_bytes(b"{{ a }}\r\nb\r\n")
    assert serving(tokenizer_config={"chat_template": "{{ a }}\nb"}).contradictions == ()
    found = serving(chat_template={"chat_template": "{{ a }}\nc"}).contradictions
    assert (
        found[0] == "the chat template has 'b' in chat_template.jinja where it has 'c' in chat_template.json."
    )
