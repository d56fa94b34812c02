"""The files that release 0.1.0 wrote still mean what they meant then."""

import gzip
import json
import shutil
import tomllib
from pathlib import Path

import pytest

import real
from auditing import audit, demo_copy, new_findings
from stored_faults import PLANTED, REFERENCE, STORED
from tokequiv.formats.accept_file import read_entries
from tokequiv.formats.survey_file import read_models
from tokequiv.report.json_report import from_json_as, to_json
from tokequiv.report.model import Report
from tokequiv.report.survey_model import Survey
from tokequiv.survey.rows import entry_digest


def cut_to(stored, written):
    """What was written, without the fields that have been added since `stored` was."""
    if isinstance(stored, dict) and isinstance(written, dict):
        return {key: cut_to(stored[key], value) for key, value in written.items() if key in stored}
    if isinstance(stored, list) and isinstance(written, list) and len(stored) == len(written):
        return list(map(cut_to, stored, written))
    return written


def stored_json(name):
    return json.loads((STORED / name).read_bytes())


def entries_of(name):
    return tomllib.loads((STORED / "accepted" / f"{name}.toml").read_text("utf-8"))["difference"]


@pytest.mark.parametrize(("kind", "name"), [(Report, "report.json"), (Survey, "survey.json")])
def test_a_result_loads_whole(kind, name):
    written = json.loads(json.dumps(to_json(from_json_as(kind, stored_json(name), name))))
    assert cut_to(stored_json(name), written) == stored_json(name)


def test_the_survey_file_opens_and_its_models_are_those_of_its_result():
    models = read_models(STORED / "survey.toml")
    assert [(model.name, entry_digest(model)) for model in models] == [
        (row["name"], row["entry"]) for row in stored_json("survey.json")["models"]
    ]
    assert models[1].sources == ["demo/tokenizer.json", "merge/tokenizer.json"]
    assert models[1].options == {
        "profile": "quick",
        "seed": 3,
        "timeout": 60,
        "offline": True,
        "strict": True,
    }
    assert (models[1].depends, models[1].cache_key) == (["merge"], "1")


@pytest.mark.parametrize(("name", "count"), [("vectors.jsonl.gz", 3000), ("vectors.inp", 2000)])
def test_vectors_agree_with_the_demo_and_not_with_a_fault(tmp_path, name, count):
    vectors = STORED / name
    if name == "vectors.inp":
        vectors = tmp_path / name
        for each in (name, "vectors.out"):
            (tmp_path / each).write_bytes(gzip.decompress((STORED / f"{each}.gz").read_bytes()))
    faulty = demo_copy(tmp_path / "faulty", lambda content: content["model"]["merges"].remove(["e", "n"]))
    report = audit(vectors, REFERENCE, faulty)
    assert (report.verdict, report.errors) == ("differ", ())
    assert {finding.candidate for finding in new_findings(report)} == {"hf-2"}
    sound = [check for check in report.checks if check.candidate == "hf" and check.status == "agree"]
    assert sum(check.inputs for check in sound) > count


def assert_all_excused(report, name):
    assert (report.verdict, new_findings(report), report.stale) == ("agree", [], ())
    accepted = {finding.id for finding in report.findings if finding.status == "accepted"}
    assert accepted == {entry["id"] for entry in entries_of(name)}


def assert_excused_before_and_after_migration(folder, name, sources, cases):
    path = Path(shutil.copy(STORED / "accepted" / f"{name}.toml", folder))
    assert_all_excused(audit(*sources, cases=cases, accept=path), name)
    audit(*sources, cases=cases, accept=path, update_accepted=True)
    assert tomllib.loads(path.read_text("utf-8"))["version"] == 2
    assert [each.id for each in read_entries(path)] == [each["id"] for each in entries_of(name)]
    assert all(each.probes or name == "recorded" for each in read_entries(path))
    assert_all_excused(audit(*sources, cases=cases, accept=path), name)


@pytest.mark.slow
@pytest.mark.library
@pytest.mark.parametrize("name", PLANTED)
def test_an_accept_file_keeps_its_faults_green(tmp_path, name):
    sources, cases = PLANTED[name]
    assert_excused_before_and_after_migration(tmp_path, name, sources(tmp_path), cases)


@pytest.mark.parametrize("name", ["ports", "chats", "serving"])
def test_the_probes_are_those_that_version_2_pinned(tmp_path, name):
    sources, cases = PLANTED[name]
    report = audit(*sources(tmp_path), cases=cases, accept=STORED.parent / "accept-2" / f"{name}.toml")
    assert_all_excused(report, name)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "engine"), [("t5", "spm"), ("bert", "js")])
def test_an_accept_file_keeps_a_real_pair_green(tmp_path, model, engine):
    real.need_program("node")
    sources = [f"{each}:{real.model(model)}" for each in ("hf", engine)]
    assert_excused_before_and_after_migration(tmp_path, f"{model}-{engine}", sources, None)


@pytest.mark.parametrize("name", PLANTED)
@pytest.mark.slow
def test_without_the_accept_file_the_faults_are_its_entries(tmp_path, name):
    sources, cases = PLANTED[name]
    report = audit(*sources(tmp_path), cases=cases)
    assert report.verdict == "differ"
    found, entries = new_findings(report), entries_of(name)
    assert len(found) == len(entries)
    # A finding's id is made from its cause, and those of three entries were guesses or are now fitted.
    assert len({each.id for each in found} - {each["id"] for each in entries}) == 3 * (name == "ports")


def test_the_files_hold_each_kind_of_finding_and_entry():
    statuses = {finding["status"] for finding in stored_json("report.json")["findings"]}
    assert statuses == {"new", "accepted", "tolerated"}
    entries = [entry for name in PLANTED for entry in entries_of(name)]
    triggers = {key for entry in entries for key in entry.get("trigger", ())}
    assert triggers >= {"experiment", "code_points", "ids", "features", "inputs"}
    witnesses = {key for entry in entries for key in entry["witness"]}
    assert witnesses == {"text", "ids", "prompt", "pair", "conversation", "role", "spelling"}
    assert {entry["kind"] for entry in entries} == {"mismatch", "error", "crash"}
