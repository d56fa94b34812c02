"""Each kind of server is told from the others, stays quiet on the same tokenizer, and shows a fault."""

import json

import pytest

import bare
import stand_in_servers as servers
from auditing import DEMO, audit, demo_copy, lose_bos, new_findings
from llama_server import llama_server
from tokequiv.errors import TokequivError

pytestmark = pytest.mark.plumbing
KINDS = {
    "vLLM": servers.Vllm,
    "SGLang": servers.Sglang,
    "text-embeddings-inference": servers.Tei,
    "text-generation-inference": servers.Tgi,
}
FEW = "same_model or text_edges or decoding_real_text or test_chat"
TURNS = (
    "{% for m in messages %}[{{ m.role }}]{% if m.content is string %}{{ m.content }}{% endif %}"
    "{{ m.reasoning_content or '' }}{% for c in m.tool_calls or [] %}"
    "{% if c.function.arguments is mapping %}({{ c.function.name }}){% endif %}"
    "{% endfor %}{% endfor %}{% if add_generation_prompt %}[assistant]{% endif %}"
)
DATED = "{{ date_string if date_string is defined else strftime_now('%d %b %Y') }}"


def reference(folder, template):
    path = demo_copy(folder)
    config = json.loads((DEMO / "tokenizer_config.json").read_bytes())
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"chat_template": template}))
    return path


def chat_check(report):
    return next(check for check in report.checks if check.name == "chat")


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.slow
def test_a_server_agrees_and_a_fault_is_found(tmp_path, name):
    path = reference(tmp_path, TURNS)
    with servers.serving(KINDS[name](path, TURNS)) as server:
        report = audit(path, server, cases=FEW)
    assert (new_findings(report), report.verdict) == ([], "agree")
    assert (report.sources[1].name, report.sources[1].version) == (name, "1")
    assert (chat_check(report).status == "not-checked") == (KINDS[name] is servers.Tei)
    with servers.serving(KINDS[name](demo_copy(tmp_path / "wrong", lose_bos))) as server:
        findings = new_findings(audit(path, server, cases="text_edges"))
    assert [each.stage for each in findings] == ["post-processor"]


@pytest.mark.parametrize(("template", "compared"), [(DATED, True), ("{{ strftime_now('%Y') }}", False)])
def test_a_hidden_template_that_tells_the_date(tmp_path, template, compared):
    path = reference(tmp_path, template + TURNS)
    with servers.serving(servers.Vllm(path, template + TURNS)) as server:
        report = audit(path, server, cases="same_model or test_chat")
    assert (new_findings(report), chat_check(report).status != "not-checked") == ([], compared)


@pytest.mark.slow
def test_the_date_that_both_sides_are_given_is_not_named_as_a_cause(tmp_path):
    path = reference(tmp_path, DATED + TURNS)
    with servers.serving(servers.Vllm(path, DATED + TURNS.replace("[assistant]", "[bot]"))) as server:
        (finding,) = new_findings(audit(path, server, cases="same_model or test_chat"))
    assert "generation prompt" in finding.cause
    assert "date_string" not in finding.cause


def test_llama_server_as_a_router_with_a_template_that_it_gives_the_date(tmp_path):
    template = "{{ bos_token }}{{ date_string | default('26 Jul 2024') }}"
    path, overrides = reference(tmp_path / "reference", template), {"tokenizer.chat_template": template}
    (models := tmp_path / "models").mkdir()
    with llama_server(DEMO / "tokenizer.gguf", models, overrides=overrides, router=True) as url:
        assert bare.engine("server", url).serving().special_ids == {"bos": 1, "eos": 2}
        report = audit(path, f"server:{url}", cases="same_model or test_chat")
    assert (new_findings(report), chat_check(report).status) == ([], "agree")


def test_what_a_server_cannot_show_is_said():
    path = DEMO / "tokenizer.json"
    with servers.serving(servers.Vllm(path, model="openai/gpt-oss-20b")) as server:
        assert "Harmony" in bare.engine("server", server.removeprefix("server:")).notes[0]
    (prompting := servers.Tei(path)).default_prompt = "query: "
    for stand_in, said in ((prompting, "--default-prompt"), (servers.Ollama(path), "ollama show")):
        with servers.serving(stand_in) as server, pytest.raises(TokequivError, match=said):
            bare.engine("server", server.removeprefix("server:"))
