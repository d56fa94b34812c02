"""An installed library outside its bounds gets one sentence with the command that helps."""

import os
import sys

import pytest

import real
from auditing import command, run


def pretending(folder, name, version):
    """An environment whose record says that this version is installed, and which fails on its import."""
    (record := folder / f"{name}-{version}.dist-info").mkdir()
    (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (folder / f"{name}.py").write_text("raise AttributeError")
    return os.environ | {"PYTHONPATH": str(folder)}


WAYS_IN = {
    "check": command("check", "demo"),
    "pytest": [sys.executable, "-m", "pytest", "--model=demo"],
    "api": [sys.executable, "-c", "import tokequiv; tokequiv.load('demo')"],
}


@pytest.mark.parametrize("way", WAYS_IN)
@pytest.mark.parametrize(("version", "age"), [("2.0.0rc1", "new"), ("0.19.1", "old")])
def test_a_dependency_is_checked_before_it_is_imported(way, version, age, tmp_path):
    done = run(WAYS_IN[way], env=pretending(tmp_path, "tokenizers", version), cwd=tmp_path)
    assert f"is too {age} for tokequiv: run `pip install 'tokenizers>=0.22.1,<2'`." in done.stderr
    assert done.returncode == (1 if way == "api" else 2) and "AttributeError" not in done.stderr


def test_an_optional_library_is_checked_only_when_it_is_used(tmp_path):
    environment = pretending(tmp_path, "transformers", "4.57.1")
    assert run(command("show", "hf:demo", "--text=a"), env=environment).returncode == 0
    done = run(command("show", "transformers:demo", "--text=a"), env=environment)
    assert done.returncode == 2 and "pip install 'transformers>=5.0,<6'" in done.stderr


@pytest.mark.slow
def test_transformers_beside_tokenizers_1_is_told_the_ways_out(tmp_path):
    real.need_module("transformers")
    done = run(
        command("show", "transformers:demo", "--text=a"), env=pretending(tmp_path, "tokenizers", "1.0.0")
    )
    assert done.returncode == 2 and "tokenizers 1.0.0 is too new for transformers" in done.stderr
