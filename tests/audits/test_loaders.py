"""A program with {model} gets each spelling of the reference's file."""

import json
import shlex
import sys

import pytest

from auditing import DEMO, ROOT, audit, cli_here, demo_copy, new_findings

CASE = "respelled_files"
STRINGS_ONLY = 'assert isinstance(data["model"]["merges"][0], str), "a merge must be a string"'


def loader(folder, fault=""):
    """The example engine, which first runs `fault` on the file's `text` and `data`."""
    code = (ROOT / "examples" / "engine.py").read_text()
    load = f"text = open(sys.argv[1], encoding='utf-8').read()\ndata = json.loads(text)\n{fault}\n"
    line = "tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1])"
    assert line in code
    path = folder / "loader.py"
    path.write_text(code.replace(line, load + "tokenizer = tokenizers.Tokenizer.from_str(json.dumps(data))"))
    return f"cmd:{shlex.join([sys.executable, str(path)])} {{model}}"


def as_strings(content):
    content["model"]["merges"] = [" ".join(merge) for merge in content["model"]["merges"]]


def test_a_sound_loader_agrees_and_finds_its_side_files(tmp_path):
    beside = "open(sys.argv[1].replace('tokenizer.json', 'tokenizer_config.json'))"
    report = audit(DEMO / "tokenizer.json", loader(tmp_path, beside), cases=f"same_model or {CASE}")
    (check,) = [each for each in report.checks if each.name == CASE]
    assert (report.verdict, check.status) == ("agree", "agree")
    assert check.inputs >= 6


@pytest.mark.slow
def test_a_loader_of_string_merges_is_caught_however_the_reference_spells_them(tmp_path, capfd):
    source, ids = loader(tmp_path, STRINGS_ONLY), set()
    for reference in (demo_copy(tmp_path / "strings", as_strings), demo_copy(tmp_path / "pairs")):
        report = audit(reference, source, cases=f"same_model or {CASE}")
        (finding,) = new_findings(report)
        assert (report.verdict, report.errors) == ("differ", ())
        assert (finding.op, finding.kind) == ("load", "error")
        assert finding.witness == {"spelling": "merges-as-pairs", "text": "a"}
        assert "a merge must be a string" in finding.error
        shown = cli_here(capfd, *finding.replay[1:])
        assert shown.returncode == 1
        assert "does not load the spelling merges-as-pairs" in shown.stdout
        ids.add(finding.id)
    assert len(ids) == 1


@pytest.mark.slow
def test_a_refused_file_hides_no_other_fault(tmp_path):
    source = loader(tmp_path, STRINGS_ONLY + "\ndata['post_processor'] = None")
    report = audit(demo_copy(tmp_path), source, cases="same_model")
    assert sorted(each.op for each in new_findings(report)) == ["encode", "load"]


@pytest.mark.slow
def test_each_spelling_that_changes_the_ids_is_one_finding(tmp_path, capfd):
    by_position = "data['model']['vocab'] = {p: i for i, p in enumerate(data['model']['vocab'])}"
    wrong_default = "data.setdefault('pre_tokenizer', {'type': 'Whitespace'})"
    report = audit(demo_copy(tmp_path), loader(tmp_path, f"{by_position}\n{wrong_default}"), cases=CASE)
    findings = {each.witness["spelling"]: each for each in new_findings(report)}
    assert len(new_findings(report)) == 2
    assert findings.keys() == {"vocab-reversed", "defaults-left-out"}
    for finding in findings.values():
        assert finding.kind == "mismatch"
        assert len(finding.witness["text"]) <= 2
        assert cli_here(capfd, *finding.replay[1:]).returncode == 1
        assert cli_here(capfd, *finding.replay[1:4], "--text", finding.witness["text"]).returncode == 0


@pytest.mark.slow
def test_declining_to_encode_with_one_spelling_is_a_finding(tmp_path, capfd):
    declines = (
        "if isinstance(data['model']['merges'][0], str):\n"
        "    lines = (line.replace(b'\"encode\"', b'\"none\"') for line in sys.stdin.buffer)\n"
        "    sys.stdin = type('Input', (), dict(buffer=lines, kept=sys.stdin))"
    )
    (finding,) = new_findings(audit(demo_copy(tmp_path), loader(tmp_path, declines), cases=CASE))
    assert (finding.kind, finding.witness["spelling"]) == ("error", "merges-as-strings")
    assert cli_here(capfd, *finding.replay[1:]).returncode == 1


@pytest.mark.slow
def test_a_loader_that_takes_only_the_very_file_is_one_finding(tmp_path):
    reference = demo_copy(tmp_path)
    reference.write_text(reference.read_text() + "\n")
    report = audit(reference, loader(tmp_path, "assert text.endswith('\\n')"), cases=CASE)
    assert [each.witness["spelling"] for each in new_findings(report)] == ["rewritten"]


@pytest.mark.slow
@pytest.mark.parametrize("edit", [as_strings, None])
def test_a_load_finding_is_accepted_and_goes_stale(tmp_path, edit):
    reference, accept = demo_copy(tmp_path / "model", edit), tmp_path / "accepted.toml"
    options = {"cases": f"same_model or {CASE}", "accept": accept}
    audit(reference, loader(tmp_path, STRINGS_ONLY), update_accepted=True, **options)
    report = audit(reference, loader(tmp_path, STRINGS_ONLY), **options)
    assert (report.verdict, [each.status for each in report.findings]) == ("agree", ["accepted"])
    assert report.stale == ()
    assert len(audit(reference, loader(tmp_path), **options).stale) == 1


@pytest.mark.slow
def test_a_program_that_loads_no_spelling_is_incomplete(tmp_path):
    report = audit(demo_copy(tmp_path), loader(tmp_path, "sys.exit('no licence key')"), cases=CASE)
    assert (report.verdict, report.findings) == ("incomplete", ())
    assert "no licence key" in report.errors[0]


def test_an_unknown_spelling_is_refused(tmp_path, capfd):
    witness = json.dumps({"spelling": "other", "text": "a"})
    shown = cli_here(capfd, "show", "demo", loader(tmp_path), "--json", witness)
    assert shown.returncode == 2
    assert "merges-as-pairs" in shown.stderr
