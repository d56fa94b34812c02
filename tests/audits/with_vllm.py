"""The real vLLM, which renders without a GPU or weights. Its install is 9 GB, so this runs only by name."""

import json
import os
from contextlib import contextmanager

import real
from auditing import DEMO, audit, demo_copy, lose_bos, new_findings
from llama_server import free_port, running

TEMPLATE = (
    "{{ date_string if date_string is defined else strftime_now('%d %b %Y') }}"
    "{% for m in messages %}[{{ m.role }}]{{ m.reasoning_content or '' }}"
    "{% if m.content is string %}{{ m.content }}"
    "{% else %}{{ (m.content or []) | map(attribute='text') | join('\n') }}{% endif %}"
    "{% for c in m.tool_calls or [] %}{{ c.function.arguments | tojson }}{% endfor %}{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)
MODEL = {"architectures": ["LlamaForCausalLM"], "model_type": "llama", "max_position_embeddings": 1 << 22}


@contextmanager
def vllm(folder):
    (folder / "config.json").write_text(json.dumps(MODEL))
    port = free_port()
    command = [real.need_program("vllm"), "launch", "render", folder, "--host=127.0.0.1", f"--port={port}"]
    without_gpu = {"VLLM_TARGET_DEVICE": "cpu", "CUDA_VISIBLE_DEVICES": ""}
    offline = {"VLLM_NO_USAGE_STATS": "1", "HF_HUB_OFFLINE": "1"}
    with running(command, port, folder / "vllm.log", os.environ | without_gpu | offline) as url:
        yield f"server:{url}"


def chatting(folder, edit=None, template=TEMPLATE):
    path = demo_copy(folder, edit)
    config = json.loads((DEMO / "tokenizer_config.json").read_bytes())
    (folder / "tokenizer_config.json").write_text(json.dumps(config | {"chat_template": template}))
    return path


def test_it_agrees_with_the_files_that_it_serves_and_with_no_others(tmp_path):
    path = chatting(tmp_path / "served")
    wrong = chatting(tmp_path / "wrong", lose_bos, TEMPLATE.replace("[assistant]", "[bot]"))
    with vllm(path.parent) as server:
        report, faulty = audit(path, server), audit(wrong, server, cases="text_edges or test_chat")
    assert ([each.cause for each in new_findings(report)], report.verdict) == ([], "agree")
    assert report.sources[1].name == "vLLM"
    assert next(check.status for check in report.checks if check.name == "chat") == "agree"
    bos, chat = sorted(new_findings(faulty), key=lambda each: "conversation" in each.witness)
    assert (bos.stage, "generation prompt" in chat.cause) == ("post-processor", True)
