import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import toml_samples
from tokequiv.errors import TokequivError
from tokequiv.formats.accept_features import feature_data, feature_phrase
from tokequiv.formats.accept_file import Entry, parse_entries, read_entries
from tokequiv.formats.accept_writing import Change, change_entries
from tokequiv.inputs.conversations import basic_conversations, one_text_conversations
from tokequiv.ops.conversation_features import features_of

FIRST = Entry("1", "spm", witness={"text": "a"}, actual="x", trigger={"code_points": ["U+0085"]})
PROBES = {"version": 1, "model": "m", "entry": "e", "answers": ["abcd"] * 40}
GROWN = replace(
    FIRST, witness={"text": "b"}, actual=None, trigger={"code_points": ["U+0085", "U+00A0"]}, probes=PROBES
)
SECOND = Entry(
    "2", "js", witness={"ids": [1]}, options={"skip_special": False}, trigger={"id_runs": [[1, 2]]}
)
THIRD = replace(SECOND, id="3")
COMMENTED = """\
# c1 é
version = 1  # c2

# c3
[[difference]]  # c4
id = "1"
candidate = "spm"
# c5
reason = '''
mine ü'''  # c6
key = "k"
witness = { text = "a" }  # c7
actual = "x"  # c8
trigger.code_points = [
    "U+0085",  # c9
]  # c10
# c11

# c12
[[difference]]
id = "2"
candidate = "js"
key = "d"
witness.ids = [7]  # c13

[difference.trigger]  # c14
ids = ["7"]  # c15
# c16"""


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEQUIV_CACHE", str(tmp_path / "cache"))
    return tmp_path / "project" / "accepted.toml"


def update_entries(path, entries):
    """Each takes the place of the one that has its id."""
    stored = {each.id: each for each in read_entries(path)} if path.exists() else {}
    change_entries(path, [Change(stored.get(each.id), each) for each in entries])


def saved(path, text, encoding="utf-8"):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(encoding))


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_update_keeps_comments_and_reasons(path, encoding, line_end):
    saved(path, COMMENTED.replace("\n", line_end), encoding)
    update_entries(path, [GROWN, replace(SECOND, probes=PROBES), THIRD])
    text = path.read_bytes().decode()
    # The comments on keys that are gone move to the top of their entry.
    assert re.findall(r"# c(\d+)", text) == [
        "1",
        "2",
        "3",
        "4",
        "8",
        "5",
        "6",
        "7",
        "9",
        "10",
        "11",
        "12",
        "15",
        "13",
        "14",
        "16",
    ]
    assert "# c1 é" in text
    assert set(re.findall(r"\r?\n", text)) == {line_end}
    assert read_entries(path) == [replace(GROWN, reason="mine ü"), replace(SECOND, probes=PROBES), THIRD]


def test_an_update_with_nothing_new_changes_only_the_version(path):
    saved(path, COMMENTED + "\n")
    migrated = re.sub("key = .*\n", "", COMMENTED).replace("version = 1", "version = 2") + "\n"
    for _ in range(2):
        update_entries(path, [FIRST])
        assert path.read_text() == migrated


def test_a_removed_entry_takes_only_its_own_comments_along(path):
    saved(path, COMMENTED.replace("mine ü", "[[difference]]\n# no comment"))
    first, second = read_entries(path)
    change_entries(path, [Change(first, None)])
    assert read_entries(path) == [second]
    assert re.findall(r"# c(\d+)", path.read_text()) == ["1", "2", "11", "12", "13", "14", "15", "16"]


def test_an_entry_that_another_run_has_replaced_is_added(path):
    update_entries(path, [GROWN])
    change_entries(path, [Change(FIRST, other := replace(GROWN, candidate="js")), Change(FIRST, GROWN)])
    assert read_entries(path) == [GROWN, other]


@pytest.mark.parametrize(
    "phrase",
    [
        *("gains a space beside a special token", "changes text after the prompt", "token by token"),
        *(
            "gives a replacement character after a prompt that ends inside a character",
            "no eos",
            "no stop on 7",
        ),
        *(
            "eos 6 for 2",
            "bos 1 for 0, and no stop",
            "a stop on ordinary tokens (0a1b)",
            "contradiction 0a1b",
        ),
        *("fewer ids for the texts", "other type ids", "a type id for each id", "no type ids"),
        *("`1 A` in place of `1 A 1`", "other ids for the same text", "the reference doubles BOS"),
        *("no template", "no template tool use", "another template (0a1b)", "further faults (0a1b)"),
        "candidate:error:chat:on this input:TypeError: ",
        'any conversation => ["\\n\\"", " => ", true]',
        'the template tool_use & a tool\'s result => ["", "a", false]',
        *(
            " & ".join(features_of(each))
            for each in basic_conversations()[::3] + one_text_conversations()[::5]
        ),
    ],
)
def test_a_feature_is_stored_as_data(phrase):
    data = feature_data(phrase)
    assert feature_phrase(data) == phrase
    assert data["kind"] != "other"
    named = [data.get(key, "") for key in ("kind", "where", "effect", "input")] + data.get("needs", [])
    assert " " not in "".join(named)


def test_a_trigger_grows_in_its_place(path):
    update_entries(path, [FIRST, SECOND])
    many = [f"U+{code:04X}" for code in range(0x100, 0x140, 2)]
    grown = replace(FIRST, trigger={"code_points": many, "strings": ["ab"], "needs": {"encode": []}})
    update_entries(path, [grown])
    assert read_entries(path) == [grown, SECOND]


def test_an_experiment_that_no_longer_explains_an_entry_goes(path):
    update_entries(path, [replace(FIRST, actual=None, trigger={"experiment": "nfc"})])
    update_entries(path, [GROWN])
    assert read_entries(path) == [GROWN]


def test_a_file_of_comments_alone_gets_its_version(path):
    saved(path, "# none yet\n")
    update_entries(path, [FIRST])
    assert read_entries(path) == [FIRST]
    assert "# none yet\n" in path.read_text()


@given(st.text(min_size=1) | st.just("\"\"\"\n[[difference]]\r\n\\u0041 \x00\x1b\x7f'''# \u202e\U0010ffff"))
def test_any_text_stays_text(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("hostile") / "a.toml"
    entry = Entry("1", text, text, text, witness={"text": text}, trigger={"strings": [text]})
    changed = replace(entry, witness={"pair": [text, text]}, trigger={"strings": [text, text + "a"]})
    for each in (entry, changed):
        update_entries(path, [each])
        assert read_entries(path) == [each]
        assert re.fullmatch("[ -~\n]*", path.read_text())


def test_a_failed_write_leaves_the_file_whole(path, monkeypatch):
    update_entries(path, [FIRST])
    before, write_bytes = path.read_bytes(), Path.write_bytes

    def fill_the_disk(self, data):
        write_bytes(self, data[:20])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(TokequivError, match="No space left"):
        update_entries(path, [SECOND])
    assert [(each, each.read_bytes()) for each in path.parent.iterdir()] == [(path, before)]


def test_updates_at_once_lose_nothing(path):
    entries = [replace(FIRST, id=str(number)) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda entry: update_entries(path, [entry]), entries))
    assert sorted(read_entries(path), key=lambda entry: entry.id) == entries


@pytest.mark.parametrize("text", ["version = 3\n", "version = 1\ndifference = []\n", "version = = 1\n"])
def test_a_file_that_cannot_be_updated_is_left_alone(path, text):
    saved(path, text)
    with pytest.raises(TokequivError, match=r"accepted\.toml"):
        update_entries(path, [FIRST])
    assert path.read_text() == text


TEXT = toml_samples.ENTRY + 'witness.text = "a"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 3\nnew = 1", "reads versions 1 to 2, not 3"),
        ("[[difference]]", "`version = 2` is missing"),
        ("version = 1\n<<<<<<< HEAD", "line 2"),
        ("version = 1\n[difference]", "'difference' must be a list"),
        (TEXT + 'reasons = "x"', "number 1, the key 'reasons' is none of"),
        (toml_samples.ENTRY, 'it needs "text" or "ids"'),
        (toml_samples.ENTRY + "witness.ids = [-1]", "out of range"),
        (toml_samples.ENTRY + """witness.conversation = '{"messages": []- }'""", "must be JSON"),  # fuzzed
        (toml_samples.ENTRY + "witness.conversation = '[]'", "must be JSON"),
        (toml_samples.ENTRY_2 + "probes = { version = 2, more = 1 }", "has version 1, not 2"),
        (toml_samples.ENTRY_2 + "probes.version = 1", "'model' is missing"),
        (
            toml_samples.ENTRY_2 + 'trigger.features = [{ kind = "stream-space" }]',
            "none that tokequiv writes",
        ),
        (toml_samples.ENTRY_2 + 'trigger.features = ["no eos"]', "must be a table"),
        (TEXT + 'trigger.code_points = ["U+110000"]', "too large"),
        (TEXT + 'trigger.ids = ["0..16000000"]', "more than 2,097,152 members"),
        (TEXT + "trigger.patterns = ['(a+)+$']", "not a plain row"),
        (TEXT + "trigger.patterns = ['(?<!a)(?P<keep>a{4})a{9999999,}']", "a run of more than"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(TokequivError, match=rf"^a\.toml: .*{re.escape(message)}"):
        parse_entries(text, "a.toml")


@pytest.mark.parametrize("text", toml_samples.ACCEPT_FILES)
def test_the_samples_are_read(text):
    assert len(parse_entries(text, "a.toml")) == 1


@given(toml_samples.damaged(toml_samples.ACCEPT_FILES))
def test_a_damaged_file_is_used_or_refused(text):
    toml_samples.use_or_refuse_accept_file(text)
