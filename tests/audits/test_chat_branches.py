"""Conversations are made until the branches of the reference's template are taken."""

import json

import pytest

import real
from auditing import audit, cli_here, demo_copy, new_findings, program
from bench import chat_branches
from tokequiv.inputs.chat_search import covering
from tokequiv.ops.conversation_features import features_of, simpler_conversations

pytestmark = pytest.mark.plumbing

TEMPLATE = """\
{%- set effort = effort | default('low') -%}
{%- for message in messages -%}
<|{{ message.role }}|>
  {%- if message.reasoning_content -%} THOUGHT {{ message.reasoning_content }} {%- endif -%}
  {%- if message.content is string -%}
    {{ message.content }} {%- if '/no_think' in message.content -%} QUIET {%- endif -%}
  {%- else -%}
    {%- for part in message.content -%}
      {%- if part.type == 'video' -%} VIDEO
      {%- elif part.type == 'text' -%} PART {{ part.text }} {%- endif -%}
    {%- endfor -%}
  {%- endif -%}
  {%- if message.role == 'developer' -%} DEVELOPER {%- endif -%}
  {%- for call in message.tool_calls or [] -%}
    {%- set given = (call.function or call).arguments -%}
    {%- if given is string -%} SPELLED {{ given }} {%- else -%} {{ given | tojson }} {%- endif -%}
  {%- endfor -%}
{%- endfor -%}
{%- if enable_thinking is false -%} UNTHINKING {%- endif -%}
{%- if effort == 'high' -%} HARD
{%- elif effort != 'low' -%} {{ raise_exception('no such effort') }} {%- endif -%}
"""


def model(folder, template=TEMPLATE):
    path = demo_copy(folder)
    path.with_name("chat_template.jinja").write_text(template)
    return f"hf:{path}"


@pytest.mark.parametrize(
    ("word", "needed"),
    [
        ("THOUGHT", "the field reasoning_content"),
        ("UNTHINKING", "the variable enable_thinking"),
        ("PART", "a content part text"),
        ("SPELLED", "arguments as JSON text"),
        pytest.param("HARD", "the variable effort", marks=pytest.mark.slow),
        pytest.param("VIDEO", "a content part video", marks=pytest.mark.slow),
        pytest.param("DEVELOPER", "the role developer", marks=pytest.mark.slow),
        pytest.param("QUIET", "text", marks=pytest.mark.slow),
    ],
)
def test_a_change_in_a_branch_is_one_finding_that_names_what_takes_it(tmp_path, capfd, word, needed):
    changed = model(tmp_path / "b", TEMPLATE.replace(word, word + "!"))
    (finding,) = new_findings(audit(model(tmp_path / "a"), changed, cases="test_chat"))
    assert finding.cause.startswith(f"With {needed}")
    assert cli_here(capfd, *finding.replay[1:]).returncode == 1


def test_another_spelling_is_quiet_and_every_branch_is_covered(tmp_path):
    respelled = TEMPLATE.replace("message.role", "message['role']").replace("given", "arguments")
    report = audit(model(tmp_path / "a"), model(tmp_path / "b", respelled), cases="same_model or test_chat")
    assert report.verdict == "agree"
    assert (report.coverage["chat_branches"].covered, report.coverage["chat_branches"].total) == (14, 14)


def test_a_branch_that_only_the_candidate_has_is_found(tmp_path):
    longer = TEMPLATE + "{% if add_date %}today{% endif %}"
    (finding,) = new_findings(audit(model(tmp_path / "a"), model(tmp_path / "b", longer), cases="test_chat"))
    assert list(finding.witness["conversation"]["variables"]) == ["add_date"]


def test_the_search_has_the_models_own_tokens_and_each_of_its_templates(tmp_path):
    def both(folder, words):
        spec = model(folder, f"{{% if tools %}}{words[0]}{{% endif %}}")
        (folder / "additional_chat_templates").mkdir()
        ends = f"{{% if messages[0].content.endswith('q' + eos_token) %}}{words[1]}{{% endif %}}"
        (folder / "additional_chat_templates" / "tool_use.jinja").write_text(ends)
        return spec

    found = new_findings(
        audit(both(tmp_path / "a", "xy"), both(tmp_path / "b", ["xx", "yyy"]), cases="test_chat")
    )
    assert len(found) == 2


@pytest.mark.slow
def test_an_accepted_branch_hides_no_other(tmp_path):
    options = {"cases": "same_model or test_chat", "accept": tmp_path / "accepted.toml"}
    reference, one = model(tmp_path / "a"), TEMPLATE.replace("UNTHINKING", "SILENT")
    audit(reference, model(tmp_path / "b", one), update_accepted=True, **options)
    assert audit(reference, model(tmp_path / "b", one), **options).verdict == "agree"
    assert (
        len(new_findings(audit(reference, model(tmp_path / "b", one.replace("THOUGHT", "")), **options))) == 1
    )


CHAT = """
import jinja2
environment = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
environment.filters["tojson"] = lambda data: json.dumps(data, ensure_ascii=False)
template = environment.from_string({template!r})
def chat(conversation):
    assert wants or "variables" not in conversation
    return tokenizer.encode(template.render(conversation), False)
more_ops["chat"] = lambda request: list(map(chat, request["conversations"]))
wants = {wants!r}
"""


@pytest.mark.parametrize("wants", [[], ["template-variables"]])
def test_a_program_gets_variables_only_if_it_asks(tmp_path, wants):
    ignores_them = program(tmp_path, start=CHAT.format(template=TEMPLATE, wants=wants))
    report = audit(model(tmp_path / "a"), ignores_them, cases="same_model or test_chat")
    assert all("variables" in each.witness["conversation"] for each in report.findings)
    covered = report.coverage["chat_branches"].covered
    assert (report.verdict, covered) == (("differ", 14) if wants else ("agree", 12))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Qwen-Qwen3-0.6B", "Qwen3.5-4B", "GLM-4.6"])
def test_real_templates_are_covered_and_their_conversations_shrink(name):
    path = real.llama_cpp_source() / "models" / "templates" / f"{name}.jinja"
    found = chat_branches.measure(path).found
    assert sum(found.values()) >= 0.9 * len(found) > 10
    for conversation, _ in covering({"default": path.read_text()}, {}, name, 300).conversations:
        assert features_of(json.loads(json.dumps(conversation))) == features_of(conversation)
        assert conversation not in simpler_conversations(conversation)
