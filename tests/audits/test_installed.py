"""The package as users get it, outside the checkout."""

import json
import shutil
import sys
import zipfile

import pytest

import real
from auditing import ROOT, run

pytestmark = [pytest.mark.plumbing, pytest.mark.slow]
PIP = (sys.executable, "-m", "pip", "--quiet")
NO_DOWNLOAD = ("--no-deps", "--no-build-isolation", "--no-index")
SHIPPED = {"harness/tokequiv/": "tokequiv/", "cases/": "tokequiv/cases/", "corpora/": "tokequiv/corpora/"}


def succeed(*line, **keywords):
    result = run(list(map(str, line)), **keywords)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that changes count before they are committed."""
    real.need_module("hatchling")
    git, folder = real.need_program("git"), tmp_path_factory.mktemp("repository")
    for name in SHIPPED:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    settings = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for arguments in (["init"], ["add", "."], [*settings, "commit", "--message=All"]):
        succeed(git, *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    succeed(*PIP, "wheel", *NO_DOWNLOAD, "--wheel-dir", folder, repository)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_of_the_package_the_cases_and_the_corpora(repository, wheel):
    expected = {
        inside + path.relative_to(repository / name).as_posix()
        for name, inside in SHIPPED.items()
        for path in (repository / name).rglob("*")
        if path.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def installed(venv, *wanted):
    """The scripts of a new environment."""
    succeed(sys.executable, "-m", "venv", venv)
    succeed(venv / "bin" / "pip", "install", "--quiet", *wanted, cwd=venv)
    return venv / "bin"


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    """With whatever pip resolves today."""
    return installed(tmp_path_factory.mktemp("venv"), wheel)


@pytest.fixture
def from_git(repository, tmp_path_factory):
    return installed(tmp_path_factory.mktemp("venv"), f"git+{repository.as_uri()}", "tokenizers==0.23.3")


def report_in(folder):
    return json.loads((folder / "out" / "report.json").read_bytes())


@pytest.mark.parametrize(
    ("way", "checks"), [("programs", []), ("from_git", ["--only=ordinary_texts"])], ids=["wheel", "git"]
)
def test_the_demo_agrees_once_installed(way, checks, request, tmp_path):
    real.need_program("node")
    programs = request.getfixturevalue(way)
    options = ["--profile=quick", "--report-dir=out", *checks]
    done = run([programs / "tokequiv", "check", "demo", *options], cwd=tmp_path)
    assert done.returncode == 0 and len((done.stdout + done.stderr).splitlines()) <= 25, done
    report = report_in(tmp_path)
    agreeing = {check["candidate"] for check in report["checks"] if check["status"] == "agree"}
    assert (report["verdict"], agreeing) == ("agree", {"spm", "gguf", "js"})
    assert report["sources"][0]["path"].startswith(str(programs.parent))


def test_pytest_finds_a_real_models_differences_once_installed(programs, tmp_path):
    options = ["--tokequiv-only=text_edges,hazards", "--tokequiv-report-dir=out"]
    result = run([programs / "pytest", f"--model={real.model('t5')}", *options], cwd=tmp_path)
    assert result.returncode == 1, result.stdout + result.stderr
    report = report_in(tmp_path)
    assert not report["errors"]
    found = [(each["candidate"], each["witness"]) for each in report["findings"] if each["status"] == "new"]
    assert ("spm", {"text": "\x85"}) in found


def test_a_library_that_is_too_old_gets_the_command_that_helps(programs, tmp_path):
    """Last, since it spoils the environment."""
    succeed(programs / "pip", "install", "--quiet", "--no-deps", "tokenizers==0.20.0")
    sentence = "tokenizers 0.20.0 is too old for tokequiv: run `pip install 'tokenizers>=0.22.1,<2'`."
    for line in ([programs / "tokequiv", "check", "demo"], [programs / "pytest", "--model=demo"]):
        result = run(line, cwd=tmp_path)
        assert sentence in result.stderr
        assert result.returncode and "Traceback" not in result.stdout + result.stderr
