import html
import json
import os
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

import real
from sample_reports import finding, hostile_report, t5_report
from tokequiv.report.alignment import align
from tokequiv.report.html import render_html

pytestmark = pytest.mark.plumbing
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--allow-file-access-from-files"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# The report's policy forbids a test's script, so that looks in from a page around it.
PROBE = """<iframe src="report.html" width="1200" height="800"></iframe><pre></pre><script>
onload = () => {
  const view = frames[0], page = view.document, all = (selector) => [...page.querySelectorAll(selector)];
  const shown = () => all(".finding").filter((each) => each.offsetHeight).map((each) => each.id);
  const set = (selector, value) => {
    page.querySelector(selector).value = value;
    page.querySelector(selector).dispatchEvent(new Event("input", { bubbles: true }));
    return shown();
  };
  const edges = (selector) => all(selector).map((each) => each.getBoundingClientRect().left);
  page.body.append(Object.assign(page.createElement("script"), { text: "document.title = 'injected'" }));
  const seen = {
    title: page.title, text: page.body.textContent, all: shown(), scripts: all("script").length - 1,
    foreign: all("img, [src], a:not([href^='#'])").length,
    background: view.getComputedStyle(page.body).backgroundColor,
    overflows: page.documentElement.scrollWidth > 1200,
    expected: edges("#finding-3 .expected .piece"), actual: edges("#finding-3 .actual .piece"),
    accepted: set("[name=status]", "accepted"), any: set("[name=status]", ""),
    searched: set("input", "next line"),
  };
  all(".matrix a").forEach((link) => link.click());
  seen.linked = page.querySelector("#finding-14").open;
  document.querySelector("pre").textContent = JSON.stringify(seen);
};</script>"""


def in_browser(report, folder, *flags):
    (folder / "report.html").write_text(render_html(report), encoding="utf-8")
    (folder / "probe.html").write_text(PROBE)
    command = [real.need_program("chromium"), *FLAGS, *flags, f"--user-data-dir={folder / 'profile'}"]
    done = subprocess.run(
        [*command, "--dump-dom", (folder / "probe.html").as_uri()],
        capture_output=True,
        check=True,
        timeout=120,
    )
    return json.loads(html.unescape(re.search(r"(?s)<pre>(.*?)</pre>", done.stdout.decode())[1]))


@pytest.mark.slow
def test_the_page_aligns_pieces_and_filters_findings(tmp_path):
    seen = in_browser(t5_report(), tmp_path)
    assert seen["title"] == "tokequiv: The tokenizers differ"
    assert seen["background"] == "rgb(244, 245, 247)" and not seen["overflows"]
    assert len(seen["all"]) == 15 and seen["any"] == seen["all"]
    assert seen["accepted"] == ["finding-14"] and seen["linked"]
    assert seen["searched"] == ["finding-2", "finding-4"]
    # an|unbelievable|token|izer over an|un| |believable|token|izer
    assert seen["expected"] == [seen["actual"][index] for index in (0, 1, 4, 5)]


@pytest.mark.slow
def test_hostile_text_stays_text_in_the_dark_too(tmp_path):
    seen = in_browser(hostile_report(), tmp_path, "--blink-settings=preferredColorScheme=0")
    assert seen["title"] == "tokequiv: The tokenizers differ"
    assert (seen["scripts"], seen["foreign"], seen["background"]) == (1, 0, "rgb(14, 17, 22)")
    assert "<script>document.title='harmed'</script>" in seen["text"] and len(seen["all"]) == 15


def test_no_markup_comes_from_the_report():
    page = render_html(hostile_report())
    assert page.count("<script") == 1 and "<img" not in page
    assert 'title="U+202E RIGHT-TO-LEFT OVERRIDE">U+202E<' in page


def split(expected, actual):
    sides = {}
    for side, pieces in (("expected", expected), ("actual", actual)):
        sides |= {f"{side}_pieces": tuple(pieces), f"{side}_bytes": tuple(p.encode().hex() for p in pieces)}
    ids = [[int(piece, 36) for piece in pieces] for pieces in (expected, actual)]
    return align(finding("a", "js", "", {"text": ""}, *ids, **sides))


def test_pieces_share_columns_by_their_bytes():
    grid = split(["x", "ab", "cd", "y"], ["x", "a", "bcd", "y"])
    assert [(p.span, p.state, p.first) for p in grid.expected] == [
        (1, "same", False), (2, "differs", True), (1, "differs", False), (1, "same", False),
    ]  # fmt: skip
    assert [piece.span for piece in grid.actual] == [1, 1, 2, 1]


@given(*[st.lists(st.sampled_from(["a", "b", "ab", "abc"]), max_size=90)] * 2)
def test_both_rows_are_as_wide_and_the_first_difference_is_marked(expected, actual):
    if expected != actual:
        grid = split(expected, actual)
        assert sum(p.span for p in grid.expected) == sum(p.span for p in grid.actual)
        assert [sum(p.first for p in row) for row in (grid.expected, grid.actual)] == [1, 1]
        assert len(grid.expected) < 40
