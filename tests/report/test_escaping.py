import ast
import re
import subprocess

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import real
from sample_reports import HOSTILE
from tokequiv.report.escape import named, plain, shell_command, visible
from tokequiv.report.excerpt import percent, quoted, value

awkward = st.lists(st.sampled_from([*HOSTILE, "##[", "::", "\n::", "e\u0301", "é", "%", "!"])).map("".join)


def test_visible_escapes_what_cannot_be_seen_and_keeps_the_rest():
    assert visible("é 한 🙂") == "é 한 🙂"
    assert visible("e\u0301\u200d\u202e\xa0\u1112\u1161\n\\n") == r"e\u0301\u200d\u202e\xa0\u1112\u1161\n\\n"


@given(awkward | st.text(max_size=60))
def test_a_short_text_is_quoted_as_a_python_literal(text):
    if not re.search(r"(?s)(.{1,4})\1{11}", text := text[:100]):
        assert ast.literal_eval(quoted(text)) == text


@given(awkward)
@example(HOSTILE)
def test_plain_text_holds_no_command_for_a_terminal_or_a_runner(text):
    safe = plain(text)
    assert safe.replace("\n", "").isprintable()
    assert "##[" not in safe
    assert not any(line.lstrip().startswith("::") for line in safe.splitlines())
    assert plain(safe) == safe


def test_names_are_for_what_misleads():
    assert named("a\x85\x85ﬁ") == ["U+0085 NEXT LINE", "U+FB01 LATIN SMALL LIGATURE FI"]
    assert named("plain") == named("Привет, как дела") == []
    assert named("pаy 你好世界") == ["U+0430 CYRILLIC SMALL LETTER A"]


@given(st.lists(awkward.map(lambda text: re.sub("[\0\ud800]", "", text)), min_size=1, max_size=3))
@example(["##[x", "", "x" + "%\\n" * 900 + "\x85", "\u0301" * 2000, "\n" * 1200, "'" * 1500])
def test_a_shell_reads_back_the_same_arguments(args):
    command = shell_command(["printf", r"%s\0", *args])
    assert plain(command) == command and "\n" not in command
    printed = subprocess.run([real.need_program("bash"), "-c", command], capture_output=True, check=True)
    assert printed.stdout.decode().split("\0")[:-1] == args


def test_a_long_run_leaves_a_short_command():
    assert len(shell_command(["--text", "a" * 30000])) < 60


def test_long_values_are_cut_around_the_first_difference():
    assert quoted("x" + "a" * 30000) == "'x' + 'a' x 30000"
    ids = list(range(5000))
    shown = value(ids, [*ids[:3000], -1])
    assert shown.startswith("[... 2,994 more ..., 2994, ") and " 3000," in shown and len(shown) < 200
    text = " ".join(map(str, ids))
    assert " 3000 " in value(text, text.replace(" 3000 ", " ")) and len(value(text)) < 200


@pytest.mark.parametrize(("part", "shown"), [(0, "0%"), (1, "<0.1%"), (9999, ">99.9%"), (10000, "100%")])
def test_a_share_is_not_rounded_to_none_or_all(part, shown):
    assert percent(part, 10000) == shown
