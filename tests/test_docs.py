"""The manual: its examples run, its links resolve, and it names every option.

A command that CI cannot run ends in a comment such as `# needs your own file`. An example that starts with a
comment such as `# survey.toml` is saved under that name, for the commands after it.
"""

import os
import re
import shlex
import shutil
import sys
import tomllib
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from auditing import ROOT, cli_here, run
from tokequiv.cli.main import COMMANDS
from tokequiv.formats.accept_file import read_entries
from tokequiv.formats.files import cache_dir
from tokequiv.formats.survey_file import read_models

pytestmark = pytest.mark.plumbing

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
LANGUAGES = {"sh", "python", "toml", "json", "yaml", "text"}
TESTED_ELSEWHERE = re.compile(r"(\w+=\S+ )*(\./)?scripts/(audit|test)(\s|$)")
TOML_READERS = {
    "accepted.toml": read_entries,
    "survey.toml": read_models,
    "pyproject.toml": lambda path: tomllib.loads(path.read_text("utf-8"))["project"],
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def parsed(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def blocks(page):
    return [token for token in parsed(page) if token.type == "fence"]


def script_of(block):
    """A script that stops at the first line whose status is not 0, or what its `# exits with N` says."""
    script = ""
    for line in block.replace("\\\n", "").splitlines():
        if line.partition("#")[0].strip() and not (TESTED_ELSEWHERE.match(line) or "# needs " in line):
            status = stated[1] if (stated := re.search(r"# exits with (\d+)", line)) else 0
            script += (
                f'{line}\n[ $? = {status} ] || {{ echo "not {status}:" {shlex.quote(line)}; exit 1; }}\n'
            )
    return script


def run_examples(page, folder):
    shutil.copytree(ROOT / "examples", folder / "examples")
    # No stored audit may stand in for a run, but libraries need not be fetched again.
    (folder / ".cache").mkdir()
    for name in ("js", "releases"):
        (cache_dir() / name).mkdir(parents=True, exist_ok=True)
        (folder / ".cache" / name).symlink_to(cache_dir() / name)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "TOKEQUIV_CACHE": str(folder / ".cache"),
        "GITHUB_STEP_SUMMARY": "",
    }
    for block in blocks(page):
        place = f"{page.name}:{block.map[0] + 1}"
        if named := re.match(r"# (\w+\.(?:toml|py))\n", block.content):
            (folder / named[1]).write_text(block.content, "utf-8")
        if block.info == "toml":
            assert named, f"{place} does not start with its file's name"
            assert TOML_READERS[named[1]](folder / named[1]), place
        elif block.info in ("sh", "python"):
            code = script_of(block.content) if block.info == "sh" else block.content
            result = run([block.info, "-c", code], cwd=folder, env=environment)
            assert result.returncode == 0, f"{place}\n{result.stdout}{result.stderr}"


def anchors(page):
    tokens = parsed(page)
    titles = (tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def broken_links(page):
    inline = (child for token in parsed(page) for child in token.children or ())
    for link in filter(None, (each.attrGet("href") or each.attrGet("src") for each in inline)):
        if not (url := urlsplit(link)).scheme:
            target = page.parent / unquote(url.path) if url.path else page
            if not target.exists() or (url.fragment and url.fragment not in anchors(target)):
                yield link


@pytest.mark.slow
@each_page
def test_the_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


@each_page
def test_no_example_escapes_by_its_label(page):
    assert {block.info for block in blocks(page)} <= LANGUAGES
    shown = "".join(block.content for block in blocks(page) if block.info == "text")
    assert not re.search(r"(?m)^(\w+=\S* )*(tokequiv [a-z]|pytest|python|pip|\./|scripts/)", shown)


@pytest.mark.parametrize(
    ("name", "subject", "qualifier"),
    [
        ("ci.md", "reported as stale", "--remove-stale"),
        ("findings.md", "| fix |", "was not run"),
        ("auditing.md", "`assert_agree` tolerates", "id-map"),
    ],
)
def test_a_promise_is_stated_with_its_limit(name, subject, qualifier):
    (line,) = (each for each in (ROOT / "docs" / name).read_text("utf-8").splitlines() if subject in each)
    assert qualifier in line


@each_page
def test_links_resolve(page):
    assert list(broken_links(page)) == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual(command, capfd):
    option = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")
    offered = set(option.findall(cli_here(capfd, command, "--help").stdout))
    documented = {name for page in PAGES for name in option.findall(page.read_text("utf-8"))}
    assert "--offline" in offered
    assert offered - documented <= {"-h"}


@pytest.mark.parametrize(
    "example",
    ["sh\nfalse\ntrue", "sh\ntrue  # exits with 1", "python\n1 / 0", "toml\nversion = 1"],
    ids=ascii,
)
def test_a_wrong_example_is_caught(example, tmp_path):
    (page := tmp_path / "page.md").write_text(f"```sh\nfalse  # exits with 1\n```\n\n```{example}\n```\n")
    with pytest.raises(AssertionError, match=r"page\.md:5"):
        run_examples(page, tmp_path)


def test_a_broken_link_is_caught(tmp_path):
    (page := tmp_path / "page.md").write_text("# A `b`\n\n[a](page.md#a-b) [b](#c) [c](gone.md)\n")
    assert list(broken_links(page)) == ["#c", "gone.md"]
