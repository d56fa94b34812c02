import json
import shutil
from contextlib import closing
from datetime import datetime

import pytest

import real
from bench.plain import Plain
from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.adapters.chat_template import CLOCK, ChatRenderer
from tokequiv.adapters.hf import HfEngine
from tokequiv.errors import TokequivError
from tokequiv.inputs.conversations import basic_conversations
from tokequiv.ops.answers import Failure

HI = {"messages": [{"role": "user", "content": "Hi"}], "tools": None, "add_generation_prompt": True}


def rendered(templates, *conversations):
    templates = {"default": templates} if isinstance(templates, str) else templates
    with closing(ChatRenderer(templates, {"bos_token": "<s>"}, "my/model")) as renderer:
        return renderer.render(conversations or [HI])


def engine_for(folder):
    source = Source("hf", str(folder), "hf", str(folder), folder / "tokenizer.json", folder)
    return closing(HfEngine(source, EngineSettings()))


@pytest.mark.slow
def test_real_templates_render_as_in_transformers(monkeypatch):
    real.need_module("transformers")
    from transformers import AutoTokenizer
    from transformers.utils import chat_template_utils

    class Stopped(datetime):
        now = staticmethod(lambda: CLOCK)

    monkeypatch.setattr(chat_template_utils, "datetime", Stopped)
    tokenizer = AutoTokenizer.from_pretrained(real.model("smollm2"))
    files = sorted((real.llama_cpp_source() / "models/templates").glob("*.jinja"))
    thinking = {"role": "assistant", "content": "4", "reasoning": "Add.", "tool_calls": None}
    conversations = [*basic_conversations(), {**HI, "messages": [*HI["messages"], thinking]}]

    def theirs(template, conversation):
        options = {key: conversation[key] for key in ("tools", "add_generation_prompt")}
        try:
            return tokenizer.apply_chat_template(
                conversation["messages"], chat_template=template, tokenize=False, **options
            )
        except Exception:
            return None

    working = 0
    templates = {file.name: file.read_text(encoding="utf-8") for file in files}
    with closing(ChatRenderer(templates, tokenizer.special_tokens_map, "real")) as renderer:
        for name, template in templates.items():
            ours = renderer.render([{**each, "template": name} for each in conversations])
            texts = [None if isinstance(text, Failure) else text for text in ours]
            assert texts == [theirs(template, each) for each in conversations], name
            working += any(texts)
    print(f"{working} of {len(files)} templates render, {len(conversations)} conversations each")
    assert working >= 50


@pytest.mark.slow
def test_the_engine_gives_the_ids_of_apply_chat_template(tmp_path):
    real.need_module("transformers")
    from transformers import AutoTokenizer

    shutil.copytree(real.model("smollm2"), tmp_path, dirs_exist_ok=True)
    config = json.loads((tmp_path / "tokenizer_config.json").read_text())
    tools = "{{ bos_token }}{{ image_token }}{{ boi_token }}{{ pad_token }}{{ tools | tojson }}"
    config["chat_template"] = [
        {"name": "default", "template": config["chat_template"]},
        {"name": "tool_use", "template": tools},
    ]
    config |= {"image_token": "<repo_name>", "extra_special_tokens": {"boi_token": "<file_sep>"}}
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    expected = [
        tokenizer.apply_chat_template(
            c["messages"],
            tools=c["tools"],
            add_generation_prompt=c["add_generation_prompt"],
            return_dict=False,
        )
        for c in basic_conversations()
    ]
    with engine_for(tmp_path) as engine:
        engine.encode(["a"], add_special=False, parse_special=False)  # the option is stateful
        assert engine.chat(basic_conversations()) == expected


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ ''.__class__ }}", "Python's internals"),
        ("{{ messages | attr('__len__') }}", "Python's internals"),
        ("{{ '{0.__class__}'.format(1) }}", "Python's internals"),
        ("{{ (messages | select).gi_frame }}", "Python's internals"),
        ("{% set ns = namespace() %}{% set ns.__class__ = 1 %}", "Python's internals"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "recurses without end"),
        ("{{ ('a' * 10**11) | length }}", "memory"),
        ("{% for _ in range(10**9) %}{% endfor %}", "too large a range"),
        ("{% for _ in range(99999) %}{{ 'a' * 99 }}{% endfor %}", "writes more than"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "more than 2 s"),
        pytest.param("{{ 9 ** (9 ** 9) }}", "more than 2 s", marks=pytest.mark.slow),
    ],
)
def test_a_runaway_template_is_refused_for_the_whole_batch(template, cause):
    with pytest.raises(TokequivError, match=f"my/model: its chat template .*{cause}"):
        rendered(template, *[HI] * 100)


def test_a_templates_own_error_is_one_conversations_failure():
    template = "{{ raise_exception('no prompt') if not add_generation_prompt }}{{ bos_token }}ok"
    refused, fine = rendered(template, {**HI, "add_generation_prompt": False}, HI)
    assert (refused, fine) == (Failure("error", "TemplateError: no prompt"), "<s>ok")


@pytest.mark.parametrize("template", ["{% if %}", "{{ messages.append(1) }}", "{% include 'other' %}"])
def test_a_template_that_transformers_rejects_fails(template):
    assert rendered(template)[0].kind == "error"


def test_the_choice_among_named_templates():
    templates = {"default": "d", "tool_use": "t", "rag": "r"}
    asked = [HI, {**HI, "tools": []}, {**HI, "template": "other"}, {**HI, "template": "rag"}]
    assert rendered(templates, *asked) == [
        "d",
        "t",
        Failure("error", "it has no chat template named other"),
        "r",
    ]


def test_the_clock_is_fixed_and_generation_changes_no_text():
    assert rendered("{% generation %}{{ strftime_now('%d %b %Y') }}{% endgeneration %}") == ["04 Mar 2025"]


def test_without_a_template_chat_is_not_checked():
    with engine_for(real.model("bert")) as engine, pytest.raises(NotImplementedError):
        engine.chat([HI])


def test_a_pair_has_its_type_ids():
    with engine_for(real.model("bert")) as engine:
        assert engine.pair([("the", "a [SEP]")]) == [
            {"ids": [101, 1996, 102, 1037, 102, 102], "type_ids": [0, 0, 0, 1, 1, 1]}
        ]


def test_a_stream_goes_on_after_a_prompt_that_ends_inside_a_character():
    with engine_for(real.model("gpt2")) as engine:
        (ids,) = engine.encode(["Hi😀 there"], add_special=False, parse_special=True)
        assert engine.stream([(ids[:2], ids[2:]), ((), ids)], skip_special=False) == [
            ["😀", " there"],
            ["Hi", "", "😀", " there"],
        ]
        # Why the prompt is not given as `ids=`.
        primed = Plain.from_file(real.tokenizer_json("gpt2")).stream(ids[2:3], prompt=ids[:2])
        assert primed == ["Hi😀"]
