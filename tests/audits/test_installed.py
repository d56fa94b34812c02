"""The package as users get it, outside the checkout."""

import json
import shutil
import sys
import sysconfig
import zipfile

import pytest

import real
from auditing import ROOT, run

pytestmark = pytest.mark.slow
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


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_both_ways_to_audit_work_once_installed(repository, wheel, tmp_path, origin):
    real.need_program("node")
    venv, project = tmp_path / "venv", tmp_path / "project"
    project.mkdir()
    succeed(sys.executable, "-m", "venv", "--without-pip", venv)
    paths = sysconfig.get_paths("venv", {"base": venv, "platbase": venv})
    python, tokequiv = (f"{paths['scripts']}/{name}" for name in ("python", "tokequiv"))
    # This environment's libraries come second, and its .pth files, which lead to the checkout, are not read.
    (venv / paths["purelib"] / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    target = wheel if origin == "wheel" else f"git+{repository.as_uri()}"
    succeed(python, *PIP[1:], "install", *NO_DOWNLOAD, "--ignore-installed", "--no-compile", target)
    assert str(venv) in succeed(python, "-c", "import tokequiv; print(tokequiv.__file__)", cwd=project)

    under_pytest = [python, "-m", "pytest", "--model=demo", "--tokequiv-profile=quick"]
    for line in (
        [tokequiv, "check", "demo", "--profile=quick", "--report-dir=out"],
        [*under_pytest, "--tokequiv-report-dir=out"],
    ):
        succeed(*line, cwd=project)
        report = json.loads((project / "out" / "report.json").read_bytes())
        agreeing = {check["candidate"] for check in report["checks"] if check["status"] == "agree"}
        assert (report["verdict"], agreeing) == ("agree", {"spm", "gguf", "js"})
        shutil.rmtree(project / "out")
