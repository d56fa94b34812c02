"""`tokequiv show`: one input side by side, and the replay of a finding."""

import pytest

import auditing
import tokequiv
from auditing import cli_here


def test_agreement_shows_ids_and_pieces_and_names_what_is_invisible(capfd):
    text = "a\u200b\x1b[2J"
    result = cli_here(capfd, "show", "hf:demo", "spm:demo", "--text", text)
    (ids,) = tokequiv.load("demo").encode([text], add_special=False, parse_special=True)
    assert result.returncode == 0
    assert result.stdout.count(str(ids)) == result.stdout.count("pieces") == 2
    assert "ZERO WIDTH SPACE" in result.stdout
    assert not {"\u200b", "\x1b"} & set(result.stdout)


def test_ids_are_decoded_under_the_options_given(capfd):
    assert '"<s>"' in cli_here(capfd, "show", "demo", "--engines=hf", "--ids", "[1]").stdout
    assert ': ""' in cli_here(capfd, "show", "demo", "--engines=hf", "--ids=1", "--skip-special").stdout


@pytest.mark.parametrize(
    "fault",
    [
        {"encode": "text = text.replace('-', '')"},
        {"encode": "text = text.replace('\\0', '')"},
        {"decode": "ids = [each for each in ids if each != 1999]"},
    ],
    ids=["dash", "nul", "decode"],
)
def test_a_findings_command_replays_it(tmp_path, capfd, fault):
    port = auditing.program(tmp_path / "it's a port", **fault)
    report = auditing.audit("hf:demo", port, cases="hazards" if "encode" in fault else "every_id")
    finding = auditing.new_findings(report)[0]
    result = cli_here(capfd, *finding.replay[finding.replay.index("show") :])
    assert (result.returncode, result.stdout.splitlines()[-1]) == (1, "cmd differs")


def test_a_long_answer_is_shown_where_it_differs(tmp_path, capfd):
    port = auditing.program(tmp_path, decode="ids = [1998 if each == 1999 else each for each in ids]")
    ids = [*range(300, 900), 1999, *range(300, 900)]
    lines = cli_here(capfd, "show", "hf:demo", port, "--ids", ids).stdout.splitlines()
    expected, actual = (line.partition(": ")[2] for line in lines if "characters) ..." in line)
    assert expected != actual
    assert len(expected) < 400


@pytest.mark.parametrize("text", ["-", "--", "---", "--text"])
def test_a_text_of_dashes_is_text(tmp_path, capfd, text):
    port = auditing.program(tmp_path, encode=f"text = 'a' if text == {text!r} else text")
    assert cli_here(capfd, "show", "hf:demo", port, f"--text={text}").returncode == 1


def test_a_crash_is_shown_as_a_difference(tmp_path, capfd):
    port = auditing.program(tmp_path, encode="sys.exit('out of range')")
    result = cli_here(capfd, "show", "hf:demo", port, "--text=a")
    assert result.returncode == 1
    assert "crash" in result.stdout
    assert "out of range" in result.stdout


def test_what_one_side_cannot_answer_is_not_agreement(capfd):
    result = cli_here(capfd, "show", "hf:demo", "spm:demo", "--text=</s>")
    assert result.returncode == 2
    assert "not checked" in result.stdout


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--ids=1,-2"],
        ["--text=a", "--ids=1"],
        ["--text=\udcff"],
        ["--text=a", "--repeat=-1"],
        ["--json={"],
        ["--json=3"],
        ['--json={"text": 3}'],
        ['--json={"ids": ["a"]}'],
        ['--json={"pair": ["a"]}'],
        ["./absent.json", "--text=a"],
    ],
    ids=ascii,
)
def test_bad_usage_is_a_message(capfd, arguments):
    result = cli_here(capfd, "show", "hf:demo", "hf:demo", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr
    assert "Traceback" not in result.stderr
