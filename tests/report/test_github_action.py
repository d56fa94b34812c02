import json
import os
import re
import shutil
import subprocess
import sys
import textwrap

import pytest
import yaml

import real
from auditing import ROOT

pytestmark = pytest.mark.plumbing
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"] if "run" in step}


def run_step(name, job, python=sys.executable, **inputs):
    """One of action.yml's own `run` steps, as a runner would start it."""
    values = {f"inputs.{key}": spec.get("default") for key, spec in ACTION["inputs"].items()}
    values |= {f"inputs.{key}": value for key, value in inputs.items()}
    values["steps.python.outputs.python-path"] = str(python)
    env = {key: values[text.strip("${} ")] for key, text in STEPS[name]["env"].items()}
    env |= {"GITHUB_ACTION_PATH": str(ROOT), "RUNNER_TEMP": str(job / "temp")}
    for variable in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"):
        (job / variable).write_text("")
        env[variable] = str(job / variable)
    command = [real.need_program("bash"), "-eo", "pipefail", "-c", STEPS[name]["run"]]
    status = subprocess.call(command, cwd=job, env=os.environ | env)
    return status, (job / "GITHUB_OUTPUT").read_text(), (job / "GITHUB_STEP_SUMMARY").read_text("utf-8")


def test_no_input_is_pasted_into_a_shell():
    assert not any("${{" in step["run"] for step in STEPS.values())
    assert set(re.findall(r"inputs\.([\w-]+)", json.dumps(ACTION["runs"]))) == set(ACTION["inputs"])


def test_the_cache_key_follows_the_sources(tmp_path):
    keys = [run_step("cache-key", tmp_path, sources=each)[1] for each in ("a,b\nc", "a,b\nc", "d")]
    assert keys[0] == keys[1] != keys[2] and re.fullmatch(r"key=tokequiv-[\w-]+\n", keys[0])


def test_a_python_that_was_moved_finds_its_library(tmp_path):
    """As in a container, where the tool cache is mounted elsewhere than the build expects."""
    (library := tmp_path / "x64/lib/libmoved.so").parent.mkdir(parents=True)
    (python := tmp_path / "x64/bin/python").parent.mkdir()

    def build(source, *options):
        subprocess.run([real.need_program("cc"), "-xc", "-", *options], input=source.encode(), check=True)

    launch = f'#include <unistd.h>\nint run(char **v) {{ return execv(*v = "{sys.executable}", v); }}'
    build(launch, "-shared", "-fPIC", "-o", library)
    main = "int run(char **); int main(int c, char **v) { return run(v); }"
    build(main, f"-L{library.parent}", "-lmoved", "-o", python)
    assert subprocess.run([python, "-V"], capture_output=True).returncode == 127
    assert run_step("cache-key", tmp_path, python, sources="a")[0] == 0


def test_no_action_runs_on_node_20():
    first_on_node_24 = {"setup-python": 6, "cache/restore": 5, "cache/save": 5, "upload-artifact": 6}
    used = dict(re.findall(r"actions/([\w/-]+)@v(\d+)", json.dumps(ACTION)))
    assert all(int(used[name]) >= first_on_node_24[name] for name in {*used, *first_on_node_24})


def test_the_workflows_pass_actionlint(tmp_path):
    """Against the action itself, so that their inputs are checked too."""
    workflows = {path.name: path.read_text() for path in (ROOT / "examples/workflows").glob("*.yml")}
    guide = re.search(r"(?s)```yaml\n(.*?) *```", (ROOT / "docs/porting.md").read_text())[1]
    workflows["guide.yml"] = textwrap.dedent(guide)
    (tmp_path / ".git").mkdir()
    (folder := tmp_path / ".github/workflows").mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    for name, text in workflows.items():
        (folder / name).write_text(text.replace("OWNER/tokequiv@REF", "./"))

    def lint():
        return subprocess.run([real.need_program("actionlint")], cwd=tmp_path, capture_output=True, text=True)

    assert (done := lint()).returncode == 0, done.stdout + done.stderr
    (folder / "guide.yml").write_text((folder / "guide.yml").read_text().replace("accept:", "except:"))
    assert 'input "except" is not defined' in lint().stdout


@pytest.mark.slow
def test_the_install_step_gives_a_working_package(tmp_path):
    assert run_step("install", tmp_path, extras="tiktoken")[0] == 0
    program = (
        "import tiktoken; from tokequiv.report import html, model;"
        "print(html.render_html(model.Report('agree', 0, 'quick', ())))"
    )
    python = tmp_path / "temp/tokequiv-venv/bin/python"
    assert b"The tokenizers agree" in subprocess.check_output([python, "-c", program], cwd=tmp_path)


@pytest.mark.slow
def test_a_converter_goes_green_once_accepted_and_red_on_a_new_fault(tmp_path):
    (tmp_path / "temp").mkdir()
    (tmp_path / "temp/tokequiv-venv").symlink_to(sys.prefix)
    tokenizer = json.loads(real.tokenizer_json("gpt2").read_text("utf-8"))
    for name in ("origin", "my $(out)"):
        (tmp_path / name).mkdir()
    (tmp_path / "origin/tokenizer.json").write_text(json.dumps(tokenizer))

    def audit(args="", **inputs):
        inputs["args"] = f"{args} --only same_stages,hazards,ordinary_texts,decompositions"
        (tmp_path / "my $(out)/tokenizer.json").write_text(json.dumps(tokenizer))
        return run_step("audit", tmp_path, sources="hf:origin\n hf:my $(out)\n", profile="quick", **inputs)

    tokenizer["normalizer"] = {"type": "NFC"}
    audit(accept="accepted.toml", args="--update-accepted")
    assert audit(accept="accepted.toml")[:2] == (0, "verdict=agree\n")

    tokenizer["pre_tokenizer"]["add_prefix_space"] = True
    status, output, summary = audit(accept="accepted.toml")
    assert (status, output) == (1, "verdict=differ\n")
    report = json.loads((tmp_path / "tokequiv-report/report.json").read_text())
    new = report["findings"][0]
    assert new["status"] == "new" and new["id"] in summary and "prefix" in summary
