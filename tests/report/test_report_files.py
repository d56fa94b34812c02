import json
import re
from dataclasses import fields, replace
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from sample_reports import HOSTILE, finding, hostile_report, t5_report
from tokequiv.errors import TokequivError
from tokequiv.report.escape import one_line
from tokequiv.report.facts import impact
from tokequiv.report.finding import Finding
from tokequiv.report.json_report import from_json, to_json
from tokequiv.report.junit import render_junit
from tokequiv.report.markdown import prose, render_markdown
from tokequiv.report.model import Check, Report, SourceReport
from tokequiv.report.redact import redacted, redacted_text
from tokequiv.report.terminal import render_finding, render_header, render_summary
from tokequiv.report.write import append_step_summary, prepare_report_dir, write_reports

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/report.schema.json").read_text())
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
EMPTY = Report("incomplete", 0, "default", (), errors=("nowhere: no such file.",))


def outputs(report, folder):
    write_reports(report, folder)
    files = {path.name: path.read_text(encoding="utf-8") for path in folder.iterdir()}
    findings = "\n".join(render_finding(each, report) for each in report.findings)
    summaries = (render_summary(report, HOSTILE, verbose=verbose) for verbose in (False, True))
    return files | {"terminal": "\n".join([render_header(report), findings, *summaries])}


def test_a_finding_in_the_terminal():
    report = t5_report()
    assert render_finding(report.findings[1], report) == (
        "NEW nel: js against hf (encode, 17 inputs)\n"
        "  U+0085 is whitespace only to the reference.\n"
        "    text     '\\x85'\n"
        "    options  add_special=false, parse_special=true\n"
        "    hf       []\n"
        "    js       [3, 2]\n"
        "             ['▁', '<unk>']\n"
        "    where    U+0085 NEXT LINE\n"
        "  Reproduce with\n"
        "    tokequiv show hf:t5 js:t5 --text $'\\302\\205'"
    )


def test_a_failure_has_no_token_count_in_its_impact():
    report = t5_report()
    common = max(report.findings, key=lambda each: each.share_affected)
    assert "token" in impact(common) and "token" not in impact(replace(common, kind="error"))


def test_the_verbose_summary_tells_every_check_and_finding_in_short_lines():
    report = t5_report()
    summary = render_summary(report, verbose=True)
    assert all(check.name in summary for check in report.checks)
    assert all(each.cause in summary for each in (*report.findings, *report.stale))
    assert re.search(r"special text +accepted +agree \[1\] +agree\n", summary)
    assert re.search(r"chat +not checked \[2\] +agree +agree\n", summary)
    assert "[2] sentencepiece only encodes and decodes" in summary
    assert summary.splitlines()[-1].startswith("DIFFER. 13 new findings")
    assert max(map(len, summary.splitlines())) < 130
    assert "TOLERATED tie" not in summary and "TOLERATED tie" in render_summary(replace(report, strict=True))


def test_a_check_that_a_candidate_never_met_is_not_shown_as_agreement():
    report = replace(t5_report(), checks=(Check("prose", "spm", "agree", 5),))
    assert re.search(r"prose +agree +not checked +not checked\n", render_summary(report, verbose=True))
    assert render_summary(report).count("nothing was compared") == 2


def test_hostile_text_harms_no_output(tmp_path):
    written = outputs(hostile_report(), tmp_path)
    assert set(written) == {"report.json", "report.md", "report.html", "junit.xml", "terminal"}
    for name, text in written.items():
        assert text.replace("\n", "").isprintable(), name
        assert "##[" not in text and not re.search(r"(?m)^\s*::", text), name
    assert json.loads(written["report.json"])["findings"][1]["witness"] == {"text": "\x85" + HOSTILE}
    assert "\\x00" in ElementTree.fromstring(written["junit.xml"].encode()).find(".//failure").text
    page = MARKDOWN.render(render_markdown(hostile_report(), 1 << 20))
    assert set(re.findall(r"<(\w+)", page)) == {
        *("h2", "h3", "p", "pre", "code", "strong", "ul", "ol", "li", "details", "summary"),
        *("table", "thead", "tbody", "tr", "th", "td"),
    }
    assert "@someone" not in re.sub(r"(?s)<code.*?</code>", "", page)
    assert all(
        not cell or "harmed" not in cell or "$(false)" in cell for cell in re.findall("<td>(.*)</td>", page)
    )


@pytest.mark.parametrize(
    "text",
    ["*a* _b_ ~~c~~", "# a", "- a", "1. a", "<b>&amp;", "`a`:x:<b>", "a\\", "```<b>", "``<b>`@a", "![a](b)"],
)
def test_prose_is_never_markup(text):
    tokens = MARKDOWN.parse(prose(text))
    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    assert {child.type for child in tokens[1].children} <= {"text", "code_inline"}
    shown = "".join(child.content for child in tokens[1].children)
    assert re.sub("[` ]", "", shown) == re.sub("[` ]", "", one_line(text))


def test_a_run_without_sources_still_has_its_reports(tmp_path):
    assert all("no such file" in text for text in outputs(EMPTY, tmp_path).values())


def test_markdown_shortens_findings_before_it_drops_any():
    report = t5_report()
    for limit in (8000, 5000):
        text = render_markdown(report, limit)
        assert len(text.encode()) <= limit
        assert all(prose(each.cause) in text for each in report.findings) and "### Versions" in text
    assert render_markdown(report, 1500).endswith("have the rest.*\n")


def test_the_step_summary_is_appended_within_the_limit(tmp_path, monkeypatch):
    summary = tmp_path / "summary"
    summary.write_text("earlier")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    append_step_summary(t5_report())
    assert summary.read_text(encoding="utf-8").startswith("earlier\n## ❌ tokequiv: The tokenizers differ")
    summary.write_text("x" * ((1 << 20) - 2000))
    for _ in range(3):
        append_step_summary(t5_report())
    assert summary.stat().st_size <= 1 << 20 and b"differ" in summary.read_bytes()


def test_junit_has_only_what_the_junit_10_schema_allows():
    counts = {"name", "tests", "failures", "errors"}
    allowed = {
        "testsuites": {*counts, "time"},
        "testsuite": {*counts, "time", "skipped"},
        "testcase": {"name", "classname", "time"},
        "system-out": set(),
        **dict.fromkeys(("failure", "error", "skipped"), frozenset({"type", "message"})),
    }
    for report in (t5_report(), EMPTY):
        root = ElementTree.fromstring(render_junit(report))
        assert all(element.attrib.keys() <= allowed[element.tag] for element in root.iter())
        assert all(suite.attrib.keys() >= counts for suite in root)


def test_junit_fails_what_the_verdict_fails():
    def named(report, tag):
        root = ElementTree.fromstring(render_junit(report))
        return {case.get("name") for case in root.iter("testcase") if case.find(tag) is not None}

    report = t5_report()
    assert {"finding nel", "whitespace"} <= named(report, "failure")
    assert named(report, "skipped") == {
        "chat",
        "stream",
        "pair",
        "special text",
        "finding eos-text",
        "stale entry old",
    }
    assert named(replace(report, strict=True), "failure") - named(report, "failure") == {
        "finding tie",
        "stale entry old",
    }
    assert named(EMPTY, "error") == {"error 1"}


def test_json_follows_its_schema_and_reads_back():
    for report in (t5_report(), EMPTY):
        data = json.loads(json.dumps(to_json(report)))
        jsonschema.validate(data, SCHEMA)
        assert from_json({**data, "later": 1}, "r.json") == report
    for kind, part in [(Report, SCHEMA)] + [
        (kind, SCHEMA["$defs"][name])
        for kind, name in ((Finding, "finding"), (Check, "check"), (SourceReport, "source"))
    ]:
        assert set(part["properties"]) == {each.name for each in fields(kind)}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"schema": 2}, "Upgrade tokequiv"),
        ({"schema": None}, "no tokequiv report"),
        ({"verdict": "fine"}, r"'fine' - at `\$.verdict`. Run the audit again"),
        ({"checks": [{}]}, r"missing required field `name` - at `\$.checks\[0\]`"),
        ({"\ud800": 1}, "Run the audit again"),
    ],
)
def test_a_report_that_cannot_be_read_is_refused(change, said):
    with pytest.raises(TokequivError, match=f"r.json: .*{said}"):
        from_json(to_json(EMPTY) | change, "r.json")


def test_a_report_folder_that_cannot_be_written_fails_early(tmp_path):
    prepare_report_dir(tmp_path / "a/b")
    assert list((tmp_path / "a/b").iterdir()) == []
    (tmp_path / "file").touch()
    with pytest.raises(TokequivError, match="it is a file"):
        prepare_report_dir(tmp_path / "file")


@pytest.mark.parametrize(
    "spec",
    [
        "server:http://me:s3cr3t@localhost:8080",
        "server:http://localhost/v1?model=m&sig=s3cr3t",
        "cmd:port --api-key s3cr3t",
        "cmd:port '--hf-token=s3cr3t'",
        "cmd:port --password 'two s3cr3t'",
        "cmd:env API_KEY=s3cr3t port",
        "cmd:curl -H 'Authorization: Bearer s3cr3t'",
        "cmd:port hf_s3cr3t" + "a" * 28,
        "cmd:port env-s3cr3t stored-s3cr3t",
    ],
)
def test_no_access_token_reaches_any_output(spec, tmp_path, token_file, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "env-s3cr3t")
    token_file.write_text("stored-s3cr3t\n")
    found = finding("a", "cmd", "It fails.", {"text": "a"}, [1], None, kind="error", error=f"{spec} said no")
    sources = (SourceReport("hf", "demo", "hf"), SourceReport("cmd", spec, "cmd", error=spec, notes=(spec,)))
    report = Report(
        "differ", 0, "quick", sources, (Check("prose", "cmd", "not-checked", reason=spec),),
        (replace(found, replay=("tokequiv", "show", spec, "--text", "a")),), errors=(spec,),
    )  # fmt: skip
    for name, text in outputs(report, tmp_path / "out").items():
        assert "s3cr3t" not in text and "REDACTED" in text, name


def test_a_token_in_a_witness_goes_with_the_ids_that_spell_it(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "unbelievable")
    text = json.dumps(to_json(redacted(t5_report()))["findings"][2])
    assert "believable" not in text and "25525" not in text and b"believable".hex() not in text


def test_what_only_looks_like_a_secret_still_replays(monkeypatch):
    monkeypatch.setenv("EOS_TOKEN", "<|endoftext|>")
    text = "https://a:b@c.d/?q=1 Bearer x <|endoftext|>"
    report = replace(EMPTY, findings=(finding("a", "js", "No.", {"text": text}, [1], [2]),))
    assert redacted(report) == report
    for harmless in (
        "cmd:port --tokenizer a.json --eos-token '</s>'",
        "org/name@main",
        "Set add_bos_token=true.",
    ):
        assert redacted_text(harmless) == harmless
