"""Stop tokens, chats, streams and pairs: each planted fault is one finding, and equivalents are none."""

import json
import shlex
import shutil
import sys
import textwrap
from pathlib import Path

import pytest

import real
from auditing import DEMO, ROOT, audit, cli_here, demo_copy, new_findings

TOOLS = "{% if tools %}{{ tools | tojson }}\n{% endif %}"
CALLS = "{% for call in message.tool_calls or [] %}{{ call.function | tojson }}{% endfor %}"
TURN = "{{ '<|' + message.role + '|>\\n' + message.content }}" + CALLS + "{{ eos_token + '\\n' }}"
PROMPT = "{% if add_generation_prompt %}{{ '<|assistant|>\\n' }}{% endif %}"
TEMPLATE = "{{ bos_token }}" + TOOLS + "{% for message in messages %}" + TURN + "{% endfor %}" + PROMPT

FAULTS = {
    "doubled BOS": ("{{ bos_token }}", "{{ bos_token }}{{ bos_token }}", "BOS twice"),
    "trim": ("message.content", "message.content | trim", "padded text"),
    "prompt": ("<|assistant|>\\n", "<|assistant|>", "generation prompt"),
    "ascii": ("tojson", "tojson(ensure_ascii=True)", "non-ASCII"),
    "sorted": ("tools | tojson", "tools | tojson(sort_keys=True)", "another order"),
    "turn": ("eos_token + '\\n'", "eos_token", "every chat"),
    "system": ("in messages", "in messages if message.role != 'system'", "system message"),
    "refusal": (TURN, "{{ raise_exception('no tools') if message.role == 'tool' }}" + TURN, "no tools"),
}

PORT = """\
import json, os, sys, time
sys.path.append({root!r})
from bench.plain import Plain

tokenizer = Plain.from_file({model!r})

def stream(prompt, ids, skip):
{stream}
    return tokenizer.stream(prompt + ids, skip)[len(prompt):]

def pair(a, b):
{pair}
    encoding = tokenizer.encoding((a, b))
    return dict(ids=encoding.ids, type_ids=encoding.type_ids)

for line in sys.stdin.buffer:
    match json.loads(line):
        case {{"op": "hello"}}:
            reply = dict(protocol=1, name="port", version="1")
        case {{"op": "encode", "texts": texts, "add_special": add, "parse_special": True}}:
            reply = dict(results=[tokenizer.encode(text, add) for text in texts])
        case {{"op": "decode", "ids": batch, "skip_special": skip}}:
            reply = dict(results=[tokenizer.decode(ids, skip) for ids in batch])
        case {{"op": "stream", "streams": batch, "skip_special": skip}}:
            reply = dict(results=[stream(each["prompt"], each["ids"], skip) for each in batch])
        case {{"op": "pair", "pairs": batch}}:
            reply = dict(results=[pair(*each) for each in batch])
        case _:
            reply = dict(unsupported="no such op")
    print(json.dumps(reply), flush=True)
"""
TOKEN_BY_TOKEN = "return [tokenizer.decode([each], skip) for each in ids]"
FORGETS_PROMPT = "return [tokenizer.decode(ids, skip)]"


def model(folder, *faults, edit=None, files=None, **config):
    """A copy of the demo under TEMPLATE, with these FAULTS, config keys and further files."""
    path = demo_copy(folder, edit)
    template = TEMPLATE
    for fault in faults:
        template = template.replace(*FAULTS[fault][:2])
    stored = json.loads((folder / "tokenizer_config.json").read_bytes())
    files = {"tokenizer_config.json": stored | {"chat_template": template} | config, **(files or {})}
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content), encoding="utf-8")
    return path


def port(folder, *, stream="", pair=""):
    folder.mkdir(exist_ok=True)
    bodies = {name: textwrap.indent(code, "    ") for name, code in (("stream", stream), ("pair", pair))}
    (folder / "port.py").write_text(
        PORT.format(root=str(ROOT), model=str(DEMO / "tokenizer.json"), **bodies), "utf-8"
    )
    return "cmd:" + shlex.join([sys.executable, str(folder / "port.py")])


def gguf_of(source, path):
    from bare import engine
    from tokequiv.formats.write_gguf import write_gguf

    hf = engine("hf", source)
    write_gguf(hf.describe(hf.source, hf.settings), path)
    return path


def run(*sources, cases="test_serving", **options):
    return audit(*sources, cases=f"{cases} or same_model", **options)


def check_of(report, name):
    return next(check for check in report.checks if check.name == name)


def assert_replays(capfd, finding):
    done = cli_here(capfd, *finding.replay[1:])
    assert done.returncode == 1, done
    assert "differs" in done.stdout


@pytest.fixture
def reference(tmp_path):
    return model(tmp_path / "reference")


def test_a_template_spelled_differently_agrees(tmp_path, reference):
    respelled = TEMPLATE.replace("message.role", "message['role']").replace(" + ", " ~ ") + "{# the same #}"
    report = run(reference, gguf_of(model(tmp_path / "b", chat_template=respelled), tmp_path / "b.gguf"))
    assert (report.verdict, report.findings) == ("agree", ())
    assert {check_of(report, name).status for name in ("stop_tokens", "chat", "streaming")} == {"agree"}


@pytest.mark.parametrize(
    "fault", [pytest.param(name, marks=[pytest.mark.slow] * (at > 3)) for at, name in enumerate(FAULTS)]
)
def test_a_template_fault_is_one_finding(tmp_path, reference, fault):
    (finding,) = run(reference, model(tmp_path / "b", fault), cases="test_chat").findings
    assert finding.op == "chat"
    assert FAULTS[fault][2] in finding.cause
    messages = finding.witness["conversation"]["messages"]
    assert len(messages) <= 2
    assert all(len(message["content"]) <= 1 for message in messages)


def test_template_faults_do_not_hide_each_other(tmp_path, reference, capfd):
    faults = ("doubled BOS", "trim", "prompt", "ascii", "turn")
    findings = run(reference, model(tmp_path / "b", *faults), cases="test_chat").findings
    assert len(findings) == len(faults)
    assert all(any(FAULTS[fault][2] in each.cause for each in findings) for fault in faults)
    assert_replays(capfd, findings[-1])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("known", "fresh"),
    [(("doubled BOS", "trim", "ascii"), "prompt"), (("turn", "system"), "sorted"), (("prompt",), "trim")],
)
def test_accepted_template_faults_hold_on_any_seed_and_hide_nothing(tmp_path, reference, known, fresh):
    options = {"cases": "test_chat", "accept": tmp_path / "accepted.toml"}
    faulty = model(tmp_path / "b", *known)
    assert run(reference, faulty, update_accepted=True, **options).verdict == "agree"
    for seed in (1, 2):
        report = run(reference, faulty, seed=seed, profile="default", strict=True, **options)
        assert (report.verdict, len(report.findings)) == ("agree", len(known))
    (finding,) = new_findings(run(reference, model(tmp_path / "c", *known, fresh), **options))
    assert FAULTS[fresh][2] in finding.cause
    worse = model(tmp_path / "c2", *known, fresh)
    both = options | {"accept": Path(shutil.copy(options["accept"], tmp_path / "both.toml"))}
    assert run(reference, worse, update_accepted=True, finding=[finding.id], **both).verdict == "agree"
    assert len(run(reference, model(tmp_path / "d"), **options).stale) == len(known)


def test_another_template_is_one_finding(tmp_path, reference):
    other = "{% for m in messages %}### {{ m.role | title }} says:\n{{ m.content }}\n\n{% endfor %}"
    (finding,) = run(reference, model(tmp_path / "b", chat_template=other), cases="test_chat").findings
    assert "another chat template" in finding.cause


def test_a_refusal_on_both_sides_is_agreement(tmp_path):
    report = run(model(tmp_path / "a", "refusal"), model(tmp_path / "b", "refusal"), cases="test_chat")
    assert (report.verdict, check_of(report, "chat").status) == ("agree", "agree")


def test_a_difference_of_encoding_is_no_chat_or_pair_finding(tmp_path, reference):
    def lower_case_without_bos(content):
        content["normalizer"] = {
            "type": "Sequence",
            "normalizers": [{"type": "Lowercase"}, *filter(None, [content["normalizer"]])],
        }
        content["post_processor"] = None

    report = run(reference, model(tmp_path / "b", edit=lower_case_without_bos))
    assert {finding.op for finding in report.findings} == {"encode"}
    report = run(reference, model(tmp_path / "c", "prompt", edit=lower_case_without_bos), cases="test_chat")
    assert [finding.op for finding in report.findings].count("chat") == 1


def test_a_gguf_that_lost_its_template_is_a_finding(tmp_path, reference, capfd):
    lost = gguf_of(model(tmp_path / "b", chat_template=None), tmp_path / "b.gguf")
    (finding,) = run(reference, lost, cases="test_chat").findings
    assert "no chat template" in finding.cause
    assert_replays(capfd, finding)


@pytest.mark.slow
def test_named_templates_are_compared(tmp_path):
    def named(folder, **templates):
        listed = [{"name": name, "template": text} for name, text in templates.items()]
        return model(tmp_path / folder, chat_template=listed)

    whole = named("a", default=TEMPLATE, rag="Documents" + TEMPLATE)
    changed = named("b", default=TEMPLATE, rag="Documents:" + TEMPLATE)
    findings = run(whole, changed, named("c", default=TEMPLATE), cases="test_chat").findings
    assert sorted((each.candidate, each.witness["conversation"]["template"]) for each in findings) == [
        ("hf-2", "rag"),
        ("hf-3", "rag"),
    ]


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ("{{ ''.__class__.__mro__ }}", "internals"),
        pytest.param(
            "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
            "runs for more than",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_hostile_template_is_refused_and_the_rest_still_runs(tmp_path, reference, template, said):
    report = run(reference, model(tmp_path / "b", chat_template=template))
    assert report.verdict == "incomplete"
    assert [said in error for error in report.errors] == [True]
    assert (check_of(report, "chat").status, check_of(report, "pairs").status) == ("not-checked", "agree")


def test_a_changed_eos_is_one_stop_finding(tmp_path, capfd):
    instruct = model(tmp_path / "a", eos_token="<|tool|>")
    (finding,) = run(instruct, gguf_of(model(tmp_path / "b"), tmp_path / "b.gguf")).findings
    assert (finding.op, finding.witness, finding.expected, finding.actual) == (
        "stop",
        {"role": "eos"},
        [6],
        [2],
    )
    assert "end of an assistant's turn" in finding.cause
    assert_replays(capfd, finding)


def test_stopping_on_fewer_is_a_finding_and_on_more_a_note(tmp_path, reference):
    def stopping(folder, *ids):
        return model(tmp_path / folder, files={"generation_config.json": {"eos_token_id": ids}})

    options = {"cases": "test_stop_tokens", "accept": tmp_path / "accepted.toml"}
    (finding,) = run(stopping("a", 2, 4), reference, update_accepted=True, **options).findings
    assert (finding.expected, finding.actual) == ([2, 4], [2])
    assert run(stopping("a", 2, 4), reference, **options).verdict == "agree"
    assert run(stopping("b", 2, 4, 6), reference, **options).verdict == "differ"
    report = run(reference, stopping("a", 2, 4), cases="test_stop_tokens")
    assert report.verdict == "agree"
    assert any("also stops on '<|user|>'" in note for note in report.sources[1].notes)


def test_a_folder_that_contradicts_itself_is_reported_once(tmp_path, reference, capfd):
    torn = model(tmp_path / "a", files={"special_tokens_map.json": {"pad_token": "<s>"}}, pad_token="</s>")
    (finding,) = run(torn, reference, torn, cases="test_stop_tokens").findings
    assert "special_tokens_map.json" in finding.cause
    assert_replays(capfd, finding)


def test_a_bare_tokenizer_json_is_not_checked(tmp_path, reference):
    bare = demo_copy(tmp_path / "b")
    (tmp_path / "b" / "tokenizer_config.json").unlink()
    report = run(reference, bare)
    assert report.verdict == "agree"
    assert {check_of(report, name).status for name in ("stop_tokens", "chat")} == {"not-checked"}


def test_a_sound_port_agrees_and_is_not_checked_on_what_it_lacks(tmp_path, reference):
    report = run(reference, port(tmp_path))
    statuses = [check_of(report, name).status for name in ("stop_tokens", "chat", "streaming", "pairs")]
    assert (report.verdict, statuses) == ("agree", ["not-checked", "not-checked", "agree", "agree"])


def test_a_stream_that_decodes_token_by_token_is_one_finding(tmp_path, reference, capfd):
    (finding,) = run(reference, port(tmp_path, stream=TOKEN_BY_TOKEN), cases="test_streaming").findings
    assert (finding.op, "each token alone" in finding.cause) == ("stream", True)
    assert len(finding.witness["prompt"] + finding.witness["ids"]) == 2
    assert_replays(capfd, finding)


@pytest.mark.slow
def test_an_accepted_stream_fault_hides_no_other(tmp_path, reference):
    options = {"cases": "test_streaming", "accept": tmp_path / "accepted.toml"}
    forgetful = port(tmp_path / "a", stream=FORGETS_PROMPT)
    causes = [each.cause for each in run(reference, forgetful, update_accepted=True, **options).findings]
    assert ["does not see the prompt" in cause for cause in causes] == [True]
    assert run(reference, forgetful, seed=3, profile="full", **options).verdict == "agree"
    worse = port(tmp_path / "b", stream=FORGETS_PROMPT.replace("skip)", "skip).replace('\\n ', '\\n')"))
    (finding,) = new_findings(run(reference, worse, **options))
    assert "after a newline" in finding.cause


def test_a_fault_of_the_references_streamer_is_a_note(tmp_path, reference):
    faulty = port(tmp_path, stream=FORGETS_PROMPT)
    report = run(faulty, faulty, reference, cases="test_streaming and not stray")
    assert (report.verdict, report.findings) == ("agree", ())
    assert sum("streamer is at fault" in note for note in report.sources[0].notes) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "code"), [("crash", "os._exit(9)"), ("hang", "time.sleep(600)")])
def test_a_death_is_a_finding(tmp_path, reference, kind, code):
    report = run(reference, port(tmp_path, pair=f"if not a: {code}"), cases="test_pairs", timeout=2)
    (finding,) = report.findings
    assert (finding.op, finding.kind, finding.witness) == ("pair", kind, {"pair": ["", "b"]})
    assert check_of(report, "pairs").inputs > 10


def one_type(content):
    for item in content["post_processor"]["pair"]:
        next(iter(item.values()))["type_id"] = 0


def test_wrong_type_ids_are_one_finding(tmp_path, reference, capfd):
    (finding,) = run(reference, model(tmp_path / "b", edit=one_type), cases="test_pairs").findings
    assert (finding.op, finding.witness, "type ids" in finding.cause) == ("pair", {"pair": ["a", "b"]}, True)
    assert_replays(capfd, finding)


def test_type_ids_for_only_some_pairs_are_a_finding(tmp_path, reference, capfd):
    untyped = "if (a, b) != ('a', 'b'): return dict(ids=tokenizer.encoding((a, b)).ids)"
    found = run(reference, port(tmp_path / "port", pair=untyped), cases="test_pairs").findings
    assert {"no type ids" in each.cause for each in found} == {True}
    assert_replays(capfd, found[0])


def test_a_pair_that_is_wrong_once_cannot_be_accepted(tmp_path, reference):
    once = "if not vars(pair):\n    pair.done = True\n    return dict(ids=[1])"
    options = {"cases": "test_pairs", "accept": tmp_path / "accepted.toml", "update_accepted": True}
    report = run(reference, port(tmp_path / "port", pair=once), **options)
    assert (report.verdict, ["first request" in each.cause for each in report.findings]) == ("differ", [True])


@pytest.mark.slow
def test_accepted_type_ids_hide_no_lost_separator(tmp_path, reference):
    def no_separator(content):
        one_type(content)
        del content["post_processor"]["pair"][2]

    options = {"cases": "test_pairs", "accept": tmp_path / "accepted.toml"}
    run(reference, model(tmp_path / "b", edit=one_type), update_accepted=True, **options)
    assert run(reference, model(tmp_path / "b", edit=one_type), **options).verdict == "agree"
    findings = new_findings(run(reference, model(tmp_path / "c", edit=no_separator), **options))
    assert any("layout" in each.cause for each in findings)


@pytest.mark.parametrize("witness", ['{"role": "x"}', '{"pair": ["a"]}', '{"conversation": {"messages": 1}}'])
def test_show_refuses_a_malformed_witness(capfd, witness):
    done = cli_here(capfd, "show", "demo", "--json", witness)
    assert (done.returncode, "must" in done.stderr) == (2, True)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "gguf"), [("gpt2", "gpt-2"), ("bert", "bert-bge")])
def test_real_ggufs_agree(name, gguf):
    report = run(real.tokenizer_json(name), f"gguf:{real.gguf(gguf)}")
    assert not new_findings(report)
    assert check_of(report, "streaming").status == "agree"


@pytest.mark.slow
def test_the_defects_of_transformers_js_show_on_the_bare_engine():
    from bare import decode, engine

    real.need_program("node")
    path = real.tokenizer_json("mistral")
    findings = new_findings(run(path, real.mistral_file(), f"js:{path}"))
    assert sorted((each.candidate, each.op) for each in findings) == [("js", "pair"), *[("js", "stream")] * 2]
    js = engine("js", path)
    try:
        for each in (each.witness for each in findings if each.op == "stream"):
            (chunks,) = js.stream([(each["prompt"], each["ids"])], skip_special=False)
            prompt = decode(js, each["prompt"]).rstrip("\ufffd") if each["prompt"] else ""
            assert prompt + "".join(chunks) != decode(js, each["prompt"] + each["ids"])
        assert js.pair([("a", "")])[0]["ids"] == [1, 264]
    finally:
        js.close()


@pytest.mark.slow
def test_two_generations_of_a_template_give_few_findings_that_can_be_accepted(tmp_path):
    folder = real.llama_cpp_source() / "models" / "templates"
    names = ("Qwen-Qwen3-0.6B", "Qwen-Qwen2.5-7B-Instruct")
    sources = [model(tmp_path / n, chat_template=(folder / f"{n}.jinja").read_text("utf-8")) for n in names]
    options = {"cases": "test_chat", "accept": tmp_path / "accepted.toml"}
    assert 1 <= len(run(*sources, update_accepted=True, **options).findings) <= 6
    assert run(*sources, seed=5, profile="default", **options).verdict == "agree"
