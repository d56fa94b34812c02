"""`pytest --model=...` inside projects that were not written for it."""

import json
import os
import sys

import pytest

import auditing

pytestmark = pytest.mark.plumbing

FEW = ("--tokequiv-profile=quick", "--tokequiv-report-dir=out", "-k", "same_model or own")
AGREEING = ("--model=hf:demo", "--against=hf:demo", *FEW)
# Hypothesis's plugin alone takes longer to load than most of these runs.
LEAN = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "tokequiv.plugin"}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


class Project:
    def __init__(self, root):
        self.root = root
        self.write("tests/test_own.py", "def test_own(): pass")

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def run(self, *arguments, plugins=LEAN):
        line = [sys.executable, "-P", "-m", "pytest", "-rA", *arguments]
        result = auditing.run(line, cwd=self.root, env={**os.environ, **plugins})
        self.output = result.stdout + result.stderr
        print(self.output)
        return result.returncode

    @property
    def report(self):
        return json.loads((self.root / "out" / "report.json").read_bytes())

    def ran(self):
        return {check["name"] for check in self.report["checks"] if check["status"] != "not-checked"}


def test_the_idle_plugin_imports_nothing_heavy(project):
    project.write("tests/test_own.py", "import sys\ndef test_own(): print('LOADED', *sys.modules)")
    assert project.run() == 0
    loaded = set(project.output.partition("LOADED")[2].splitlines()[0].split())
    ours = {"tokequiv", "tokequiv.plugin", "tokequiv.audit", "tokequiv.audit.options", "tokequiv.errors"}
    assert {name for name in loaded if name.startswith("tokequiv")} == ours
    assert not loaded & {"tokenizers", "sentencepiece", "gguf", "numpy", "huggingface_hub", "hypothesis"}


@pytest.mark.parametrize(
    ("flag", "keywords", "typed", "value"),
    [
        ("--model", "", ["--model", "demo"], "demo"),
        ("--model", "", ["--model=two words"], "two words"),
        ("--model", "action='store_true'", ["--model", "tests"], True),
        ("--model", "type=lambda name: {'big': 7}[name]", ["--model=big"], 7),
        ("--model", "nargs=2, dest='pair'", ["--model", "a", "b"], ["a", "b"]),
        ("--against", "action='append'", ["--against=main"], ["main"]),
    ],
)
def test_a_projects_own_option_is_left_alone(project, flag, keywords, typed, value):
    project.write("conftest.py", f"def pytest_addoption(parser): parser.addoption({flag!r}, {keywords})")
    project.write(
        "tests/test_own.py",
        f"def test_own(pytestconfig): assert pytestconfig.getoption({flag!r}) == {value!r}",
    )
    assert project.run(*typed) == 0
    assert "1 passed" in project.output
    assert "same_model" not in project.output


def test_the_long_names_work_beside_a_projects_own(project):
    project.write("tests/conftest.py", "def pytest_addoption(parser): parser.addoption('--model')")
    assert project.run("--model=theirs", "--tokequiv-model", "hf:demo", "--against=hf:demo", *FEW) == 0
    assert [source["spec"] for source in project.report["sources"]] == ["hf:demo", "hf:demo"]


def test_a_models_conftest_is_not_run(project):
    project.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--device', required=True)")
    for name in ("a model", "port"):
        auditing.demo_copy(project.root / name)
        project.write(f"{name}/conftest.py", "open('ran', 'w').close()")
    assert project.run("--device=cpu", "--model", "a model", "--against", "port", *FEW) == 0
    assert project.ran() == {"same_model"}
    assert not (project.root / "ran").exists()
    assert "test_own" not in project.output


def test_a_test_path_does_not_replace_the_audit_and_x_stops_it(project):
    faulty = auditing.demo_copy(project.root / "a port", auditing.lose_bos)
    assert project.run("tests", "--model=hf:demo", f"--against={faulty}", *FEW[:2], "-x") == 1
    assert project.report["verdict"] == "differ"
    assert project.ran() == {"same_model"}
    assert "tokequiv show" in project.output


@pytest.mark.slow
def test_a_projects_settings_and_fixtures_do_not_disturb_the_audit(project):
    project.write(
        "pytest.ini",
        "[pytest]\naddopts = -n 2 --strict-markers --doctest-modules\nfilterwarnings = error\n"
        "python_files = check_*.py\npython_functions = check_* s*\ntestpaths = tests\n",
    )
    project.write(
        "conftest.py",
        "import pytest\n"
        "@pytest.fixture\ndef plan(): return 'ours'\n"
        "@pytest.fixture\ndef check(): return 'ours'\n"
        "@pytest.fixture(autouse=True)\ndef database(request): assert 'own' in request.node.name\n",
    )
    project.write("tests/check_it.py", "def check_own(plan, check): assert plan == check == 'ours'")
    selected = ("-k", "same_model or generated_ids or own or sample")
    assert project.run("tests", "--model=hf:demo", "--against=spm:demo", *FEW, *selected, plugins={}) == 0
    assert project.ran() == {"same_model", "decoding_generated_ids"}
    assert "3 passed" in project.output


def test_a_selection_that_compares_nothing_does_not_pass(project):
    assert project.run("tests", *AGREEING, "-k", "own") == 2
    assert project.report["verdict"] == "incomplete"
    assert "no encoding was compared" in project.output


def test_an_accepted_difference_is_an_expected_failure(project):
    faulty = auditing.demo_copy(project.root / "port", auditing.lose_bos)
    accept = project.root / "accepted.toml"
    auditing.audit("hf:demo", faulty, cases="same_model", accept=accept, update_accepted=True)
    assert project.run("--model=hf:demo", f"--against={faulty}", f"--tokequiv-accept={accept}", *FEW) == 0
    assert "1 xfailed" in project.output
    assert [finding["status"] for finding in project.report["findings"]] == ["accepted"]


def test_a_reference_that_does_not_load_is_one_message(project):
    project.write("model/tokenizer.json", "")
    assert project.run("--model=model/tokenizer.json", *FEW) == 2
    assert project.output.count("the file is empty") == 1
    assert "Traceback" not in project.output
    assert project.report["verdict"] == "incomplete"


def test_a_candidate_that_does_not_load_leaves_the_others_compared(project):
    assert project.run(*AGREEING, "--against=cmd:./absent") == 2
    assert project.ran() == {"same_model"}
    assert "cannot be started" in project.output


@pytest.mark.parametrize(
    ("argument", "advice"),
    [(auditing.ROOT / "cases", "pytest --model=demo"), ("--tokequiv-against=demo", "needs a reference")],
)
def test_without_a_model_there_is_advice(project, argument, advice):
    assert project.run(str(argument)) == pytest.ExitCode.USAGE_ERROR
    assert advice in project.output
    assert "raise " not in project.output


def test_the_command_is_isolated_from_the_projects_pytest(project):
    project.write("conftest.py", "raise SystemExit(9)")
    project.write("pytest.ini", "[pytest]\naddopts = --no-such-option\n")
    project.write("tokenizers.py", "raise SystemExit(9)")
    hostile = {**os.environ, "PYTEST_ADDOPTS": "--collect-only", "PYTEST_PLUGINS": "absent"}
    result = auditing.cli("check", "hf:demo", "hf:demo", cases="same_model", cwd=project.root, env=hostile)
    assert result.returncode == 0, result.stderr
