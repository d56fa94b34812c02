"""Wrong candidates that could pass unseen, and right ones that must not fail for that."""

import json
import shutil
import textwrap

import pytest
from sentencepiece import SentencePieceProcessor

import real
from auditing import DEMO, ROOT, audit, cli_here, demo_copy, new_findings, program
from tokequiv.formats.gguf_metadata import read_metadata, write_vocab_only

pytestmark = pytest.mark.plumbing

_PORT = """\
import os, resource, sys, time
sys.path.append({root!r})
from bench.plain import Plain

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

class Port:
    seen = 0

    def __init__(self, path):
        self.tokenizer = Plain.from_file(path)

    def encode(self, texts, *, add_special, parse_special):
        self.seen += len(texts)
{encode}
        return [self.tokenizer.encode(text, add_special, parse_special) for text in texts]

    def decode(self, ids, *, skip_special):
        return [self.tokenizer.decode(each, skip_special) for each in ids]

{more}
"""
SOME = "same_ or hazards or one_input or character_classes or emoji"


@pytest.fixture
def port(tmp_path, monkeypatch):
    """Writes a `py` port that runs `encode` on each batch first, and has `more` in its class."""

    def write(encode="", more=""):
        bodies = {"encode": textwrap.indent(encode, " " * 8), "more": textwrap.indent(more, " " * 4)}
        (tmp_path / "a_port.py").write_text(_PORT.format(root=str(ROOT), **bodies), "utf-8")
        return "py:a_port:Port"

    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    return write


def only_finding(report):
    assert (report.verdict, report.errors) == ("differ", ())
    (finding,) = new_findings(report)
    return finding


def check_of(report, name):
    return next(check for check in report.checks if check.name == name)


def assert_replays(capfd, finding):
    assert cli_here(capfd, *finding.replay[1:]).returncode == 1


@pytest.mark.parametrize("engine", ["py", "cmd"])
def test_declining_a_batch_with_an_emoji_is_a_finding(tmp_path, port, capfd, engine):
    spec = port("if any('😀' in text for text in texts): raise NotImplementedError('no emoji')")
    if engine == "cmd":
        spec = program(tmp_path)
        declines = "    if '😀' in ''.join(request.get('texts', ())): request['op'] = 'none'\n    if request"
        (tmp_path / "port.py").write_text(
            (tmp_path / "port.py").read_text("utf-8").replace("    if request", declines, 1), "utf-8"
        )
    report = audit("hf:demo", spec, cases=SOME)
    finding = only_finding(report)
    assert (finding.kind, finding.witness) == ("error", {"text": "😀"})
    assert check_of(report, "character_classes").ledger["agreed"] > 100
    assert_replays(capfd, finding)


@pytest.mark.parametrize("wrong", [False, True])
def test_a_port_that_always_adds_specials_gets_the_whole_search(port, wrong):
    always = "if not add_special: raise NotImplementedError('it always adds specials')\n"
    fault = "texts = [text.replace('snowfall', 'snowfell') for text in texts]" * wrong
    cases = "same_ or tokens_alone or decoding_real_text"
    report = audit(real.tokenizer_json("bert"), port(always + fault), cases=cases, profile="default")
    assert report.coverage["tokens"].covered > 20_000
    if wrong:
        finding = only_finding(report)
        assert (finding.witness, finding.options["add_special"]) == ({"text": "snowfall"}, True)
    else:
        assert (report.verdict, report.findings) == ("agree", ())


@pytest.mark.parametrize("when", ["len(texts) > 64", "self.seen > 1500"])
@pytest.mark.parametrize(
    ("deed", "kind"),
    [
        ("os.abort()", "crash"),
        ("raise OverflowError('full')", "error"),
        pytest.param("time.sleep(600)", "hang", marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_a_failure_that_no_input_shows_alone_is_a_finding(port, when, deed, kind):
    report = audit("hf:demo", port(f"if {when}: {deed}"), cases=SOME, timeout=2 if kind == "hang" else 30)
    assert report.verdict == "differ"
    assert {finding.kind for finding in new_findings(report)} == {kind}


@pytest.mark.slow
def test_a_wrong_answer_to_a_lone_text_is_a_finding(port, capfd):
    lone = "if len(texts) == 1: return [self.tokenizer.encode(texts[0], add_special, parse_special)[:-1]]"
    finding = only_finding(audit("hf:demo", port(lone), cases=SOME))
    assert "request of its own" in finding.cause
    assert_replays(capfd, finding)


def test_the_references_id_map_excuses_no_inserted_token(tmp_path):
    stored = read_metadata(DEMO / "tokenizer.gguf")
    changed = {}
    for name, extra in (("tokens", "<new>"), ("scores", 0.0), ("token_type", 1)):
        column = list(stored.values[f"tokenizer.ggml.{name}"])
        changed[f"tokenizer.ggml.{name}"] = [*column[:3], extra, *column[3:]]
    write_vocab_only(stored, tmp_path / "inserted.gguf", changed)
    assert audit("spm:demo", "gguf:demo", cases=SOME).verdict == "agree"
    report = audit("spm:demo", f"gguf:{tmp_path / 'inserted.gguf'}", cases=SOME)
    finding = only_finding(report)
    assert finding.expected == SentencePieceProcessor(str(DEMO / "tokenizer.model")).encode(
        finding.witness["text"]
    )
    assert finding.actual == [index + 1 for index in finding.expected]


@pytest.mark.parametrize(("printed", "verdict"), [("", "agree"), ("<|im_end|>", "differ")])
def test_special_surface_excuses_no_other_tokens_text(port, printed, verdict):
    decode = (
        "traits = ['special-surface']\n"
        "def decode(self, ids, *, skip_special):\n"
        "    texts = [self.tokenizer.decode(each, skip_special) for each in ids]\n"
        f"    return [text.replace('<|im_start|>', {printed!r}) for text in texts]"
    )
    report = audit(real.tokenizer_json("smollm2"), port(more=decode), cases="same_ or decoding_every_id")
    assert report.verdict == verdict
    assert [each.witness for each in new_findings(report)] == [{"ids": [1]}] * (verdict == "differ")


@pytest.mark.parametrize("deed", ["raise ValueError('special')", "texts[at] += '\\ufffdwords'"])
def test_the_references_special_surface_excuses_no_failure_and_no_other_text(port, deed):
    decode = (
        "def decode(self, ids, *, skip_special):\n"
        "    texts = [self.tokenizer.decode(each, skip_special) for each in ids]\n"
        "    for at in (at for at, each in enumerate(ids) if 2 in each):\n"
        f"        {deed}\n"
        "    return texts"
    )
    cases = "same_ or hazards or decoding_every_id"
    loads = f"def __init__(self, _): self.tokenizer = Plain.from_file({str(DEMO / 'tokenizer.json')!r})\n"
    assert audit("spm:demo", port(more=loads), cases=cases).verdict == "agree"
    assert only_finding(audit("spm:demo", port(more=loads + decode), cases=cases)).witness == {"ids": [2]}


def test_stopping_on_every_id_is_a_finding(port, capfd):
    serving = "def serving(self): return dict(bos=1, eos=2, stop=range(2000))"
    finding = only_finding(audit("hf:demo", port(more=serving), cases="same_model or stop_tokens or hazards"))
    assert (finding.op, "stops on" in finding.cause) == ("stop", True)
    assert_replays(capfd, finding)


def test_a_template_that_compiles_on_neither_side_is_not_checked(tmp_path):
    for name in "ab":
        config = demo_copy(tmp_path / name).with_name("tokenizer_config.json")
        config.write_text(json.dumps(json.loads(config.read_bytes()) | {"chat_template": "{% for %}"}))
    sources = (f"hf:{tmp_path / name}" for name in "ab")
    report = audit(*sources, cases="hazards or test_chat", require=["chat"])
    assert (check_of(report, "chat").status, report.verdict) == ("not-checked", "incomplete")


def test_a_folder_that_lost_its_config_is_a_finding_and_a_single_file_is_not(tmp_path, capfd):
    whole, lost = demo_copy(tmp_path / "whole"), demo_copy(tmp_path / "lost")
    lost.with_name("tokenizer_config.json").unlink()
    cases = "hazards or stop_tokens or test_chat"
    found = new_findings(audit(whole.parent, lost.parent, cases=cases))
    assert sorted(each.op for each in found) == ["chat", "stop"]
    for finding in found:
        assert_replays(capfd, finding)
    assert (
        audit(whole, lost, cases=cases).verdict == audit(whole.parent, lost, cases=cases).verdict == "agree"
    )


def test_an_operation_can_be_required(port, capfd):
    def status(spec, *flags):
        return cli_here(capfd, "check", "hf:demo", spec, *flags, cases="hazards or decoding_real_text")

    assert status(port(), "--require", "Decode, encode").returncode == 0
    without = port(more="del decode")
    assert status(without).returncode == 0
    done = status(without, "--require", "decode")
    assert (done.returncode, "`decode` is required" in done.stdout + done.stderr) == (2, True)
    done = status(without, "--require", "decoding")
    assert (done.returncode, "none of encode, decode" in done.stderr) == (2, True)


def test_a_misspelt_trait_is_refused(port, capfd):
    done = cli_here(capfd, "check", "hf:demo", port(more="traits = ['decode_spacing']"), cases="hazards")
    assert (done.returncode, "decode-spacing" in done.stdout + done.stderr) == (2, True)


def test_strict_passes_a_copy_of_a_lossy_tokenizer(tmp_path):
    copy = shutil.copy(real.tokenizer_json("bert"), tmp_path)
    report = audit(real.tokenizer_json("bert"), copy, cases="round_trips", strict=True)
    assert (report.verdict, [each.rule for each in report.findings]) == ("agree", ["lossy"])


@pytest.mark.slow
def test_coverage_counts_what_each_candidate_answered(tmp_path):
    dead = program(tmp_path, encode="os._exit(3)")
    report = audit("hf:demo", "gguf:demo", dead, cases="tokens_alone", profile="default")
    sound, silent = (each.coverage["tokens"].covered for each in report.sources[1:])
    assert sound > 1500
    assert report.coverage["tokens"].covered == silent == 0


def test_only_another_library_that_was_compared_has_a_vote(tmp_path):
    def odd_one_out(fault, *others):
        port = program(tmp_path, encode=f"text = text.replace({fault!r}, 'a')")
        return only_finding(
            audit("hf:demo", port, *others, cases="code_and_chat or added_tokens")
        ).odd_one_out

    assert odd_one_out("7", "spm:demo") == "cmd"
    assert odd_one_out("7", "gguf:demo") is None
    # sentencepiece cannot parse a special token, so it was not compared on this one.
    parsed = program(tmp_path, encode="if parse_special: text = text.replace('</s>', 'a')")
    assert only_finding(audit("hf:demo", parsed, "spm:demo", cases="added_tokens")).odd_one_out is None


def test_notes_reach_the_terminal_and_a_port_without_a_version_is_loaded(port, capfd):
    serving = "def serving(self): return dict(bos=1, eos=2, stop=[2, 4])"
    done = cli_here(capfd, "check", "hf:demo", port(more=serving), cases="hazards or stop_tokens")
    assert done.returncode == 0
    assert "also stops on '<|user|>'" in done.stdout
    assert "not loaded" not in done.stdout


def test_the_report_names_the_versions_that_decide_the_inputs():
    import hypothesis

    assert audit("hf:demo", "hf:demo", cases="same_model").versions["hypothesis"] == hypothesis.__version__
