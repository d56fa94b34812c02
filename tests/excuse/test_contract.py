"""An entry pins what it excuses, and nothing else gets through. The ports are toys, for speed."""

import re
from unittest import mock

import pytest

from auditing import audit, new_findings
from scripted import HangError, Toy, booked, comparison, sources
from tokequiv.adapters.base import EngineDiedError
from tokequiv.explain import patch_search
from tokequiv.formats.accept_file import read_entries
from tokequiv.ops.encode import Encode

CASES = "same_model or hazards"
SPACE, JOINER = "\u200b", "\u200d"


def without(*chars):
    return lambda text: re.sub(f"[{''.join(chars)}]", "", text)


def port(*changes, name="toy"):
    def changed(text):
        for change in changes:
            text = change(text)
        return text

    toy = Toy(encoded=changed)
    toy.name = name
    return toy


@pytest.fixture(scope="module", autouse=True)
def nothing_is_fitted():
    """These entries have a trigger alone. test_fitted_entries.py has those with a change."""
    with mock.patch.object(patch_search, "_MOST_FITS", 0):
        yield


@pytest.fixture
def path(tmp_path):
    return tmp_path / "accepted.toml"


@pytest.fixture
def run(path):
    def audited(candidate, reference=None, **options):
        with sources(reference or Toy(), candidate) as both:
            return audit(*both, cases=CASES, accept=path, **options)

    return audited


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("written") / "accepted.toml"
    with sources(Toy(), port(without(SPACE, JOINER))) as both:
        assert audit(*both, cases=CASES, accept=path, update_accepted=True, reason="known").verdict == "agree"
    return path.read_text()


@pytest.fixture
def entry(path, written):
    """The entry for a port that drops both characters."""
    path.write_text(written)
    (only,) = read_entries(path)
    return only


def test_an_entry_tells_a_reviewer_what_it_lets_through(entry):
    assert (entry.candidate, entry.reason) == ("toy", "known")
    assert entry.trigger["code_points"] == ["U+200B", "U+200D"]
    assert (len(entry.shows["reference"]), entry.shows["candidate"]) == (1, [])
    assert (
        0
        < entry.ordinary_texts["differ"]
        == entry.ordinary_texts["hold_trigger"]
        < entry.ordinary_texts["tried"]
    )


@pytest.mark.parametrize(
    ("pattern", "new"),
    [
        (f"{SPACE}.*", ""),
        (f"{SPACE}{SPACE}", "?"),
        (rf"{SPACE}\d", ""),
        (rf"(?<=\w){SPACE}\Z", " "),
        (f"{SPACE}(?=.{{2000}})", "?"),
        (JOINER, "?"),
        (f"(?<=A){JOINER}", "?"),
        (f"{SPACE}[\u4e00-\u9fff]{{3}}[^ ]*", ""),
    ],
)
def test_a_changed_answer_to_a_probe_is_one_finding_that_shows_it(run, entry, pattern, new):
    report = run(port(lambda text: re.sub(pattern, new, text), without(SPACE, JOINER)))
    (finding,) = report.findings
    assert (report.verdict, finding.status, finding.id) == ("differ", "new", entry.id)
    assert "has changed since it was accepted" in finding.cause
    assert re.search(pattern, finding.witness["text"])


def test_a_difference_beyond_the_words_is_not_excused_where_no_probe_shows_it(path, entry):
    def loses_z(text):
        return text.replace("z", "") if SPACE in text else text

    with comparison(port(loses_z, without(SPACE, JOINER)), accept=path) as compared:
        assert booked(compared, Encode(), f"a{SPACE}z b", f"a b{SPACE} c{SPACE}d e") == {"accepted": 2}
        texts = [f"z a{SPACE}", f"a{SPACE} b z", f"a{SPACE} z {SPACE}b", f"{SPACE}a z"]
        assert booked(compared, Encode(), *texts) == {"differs": 4}
        assert booked(compared, Encode(add_special=True), *texts) == {"differs": 4}


def test_a_fault_that_reaches_beyond_its_words_cannot_be_accepted(run):
    report = run(port(lambda text: text.partition(SPACE)[0]), update_accepted=True)
    assert report.verdict == "differ"
    (finding,) = new_findings(report)
    assert "reaches beyond the words" in finding.cause
    assert re.fullmatch(f"{SPACE} .", finding.witness["text"])


def test_a_fault_in_the_ordinary_text_of_the_probes_unpins_nothing(run, entry):
    report = run(port(without(SPACE, JOINER), lambda text: text.replace("k", "c")))
    assert [each.status for each in report.findings if each.id == entry.id] == ["accepted"]
    assert [each.witness for each in new_findings(report)] == [{"text": "k"}]


def test_a_changed_entry_is_accepted_again_by_its_id_and_keeps_its_reason(run, path, entry):
    other = port(lambda text: text.replace(SPACE, "?").replace(JOINER, "?"))
    assert run(other, update_accepted=True, finding=[entry.id]).verdict == "agree"
    (again,) = read_entries(path)
    assert (again.id, again.reason, again.shows["candidate"]) == (entry.id, "known", ["id 63"])
    assert run(other).verdict == "agree"
    assert run(port(without(SPACE, JOINER))).verdict == "differ"


@pytest.mark.parametrize(("old", "more"), [('"U+200D"', '"U+0041"'), ("encode = []", "decode = []")])
def test_an_entry_that_was_edited_says_so(run, path, entry, old, more):
    path.write_text(path.read_text().replace(old, f"{old}, {more}"))
    (finding,) = run(port(without(SPACE, JOINER))).findings
    assert (finding.status, "was edited" in finding.cause) == ("new", True)


def test_one_finding_is_accepted_and_the_others_stay_red(run, path):
    faulty = port(without(SPACE), lambda text: text.replace("7", "1"))
    path.write_text("")
    ids = {each.witness["text"]: each.id for each in run(faulty).findings}
    for options in ({"update_accepted": True, "finding": [ids[SPACE]], "reason": "harmless"}, {}):
        report = run(faulty, **options)
        assert report.verdict == "differ"
        assert {each.id: (each.status, each.reason) for each in report.findings} == {
            ids[SPACE]: ("accepted", "harmless"),
            ids["7"]: ("new", None),
        }


@pytest.mark.parametrize("by_id", [True, False])
def test_a_new_reason_goes_to_a_new_entry_and_to_no_other(run, path, entry, by_id):
    wider = port(without(SPACE, JOINER, "\ufeff"))
    for reason in ("known", ""):
        path.write_text(path.read_text().replace('"known"', f'"{reason}"'))
        before = path.read_text()
        (new,) = new_findings(run(wider))
        assert run(wider, update_accepted=True, finding=[new.id] * by_id, reason="own").verdict == "agree"
        assert {each.id: each.reason for each in read_entries(path)} == {entry.id: reason, new.id: "own"}
        assert run(wider).verdict == "agree"
        path.write_text(before)


def test_an_id_that_no_finding_has_changes_nothing(run, path, entry):
    before = path.read_text()
    report = run(port(without(SPACE, JOINER)), update_accepted=True, finding=["0a1b"])
    assert report.verdict == "incomplete"
    assert "0a1b" in report.errors[0] and entry.id in report.errors[0]
    assert path.read_text() == before


def test_an_update_that_finds_nothing_new_writes_the_same_file(run, path, entry, written):
    assert run(port(without(SPACE, JOINER)), update_accepted=True, seed=3).verdict == "agree"
    assert path.read_text() == written


def test_stale_entries_are_removed_only_on_request(run, path, entry):
    assert len(run(port(), update_accepted=True).stale) == 1
    assert run(port(name="other"), remove_stale=True).verdict == "agree"
    assert run(port(without(SPACE)), remove_stale=True).verdict == "differ"
    assert read_entries(path) == [entry]
    report = run(port(), remove_stale=True, strict=True)
    assert (report.verdict, report.stale, read_entries(path)) == ("agree", (), [])


def test_a_comment_below_a_stale_entry_stays(run, path, entry):
    path.write_text(path.read_text().replace("[[diff", "# its own\n[[diff") + "\n# to do: decoding\n")
    run(port(), remove_stale=True)
    assert path.read_text().endswith("version = 2\n\n# to do: decoding\n")


def test_an_entry_is_for_its_own_port(run, entry):
    assert run(port(without(SPACE, JOINER), name="other")).verdict == "differ"
    assert run(port(without(SPACE, JOINER), name="Toy")).verdict == "agree"


def test_two_models_share_a_file(run, path, entry):
    upper = {"candidate": port(str.upper, without(SPACE)), "reference": Toy(encoded=str.upper)}
    report = run(**upper, remove_stale=True)
    assert (report.verdict, "another tokenizer" in report.sources[1].notes[0]) == ("differ", True)
    run(**upper, update_accepted=True)
    assert [each.reason for each in read_entries(path)] == ["known", "known"]
    assert run(**upper).verdict == run(port(without(SPACE, JOINER))).verdict == "agree"


def test_an_entry_of_version_1_for_py_gets_its_ports_name_and_its_probes(run, path, entry):
    path.write_text(
        'version = 1\n[[difference]]\nid = "old"\ncandidate = "py"\nkey = "k"\nreason = "r"  # why\n'
        'witness.text = "\\u200b"\ntrigger.code_points = ["U+200B"]\n'
    )
    assert "pin no probes" in run(port(without(SPACE))).sources[1].notes[0]
    assert run(port(without(SPACE)), update_accepted=True).verdict == "agree"
    (migrated,) = read_entries(path)
    assert (migrated.id, migrated.candidate, migrated.reason) == ("old", "toy", "r")
    assert migrated.probes and "# why" in path.read_text()


def test_a_long_witness_is_stored_as_a_repeat(path, tmp_path):
    corpus = tmp_path / "texts.txt"
    corpus.write_text("é" * 900, "utf-8")
    limited = port(lambda text: re.sub("é{300,}", "?", text))
    with sources(Toy(), limited) as both:
        for options in ({"update_accepted": True}, {"strict": True}):
            assert audit(*both, cases="ordinary", corpus=[corpus], accept=path, **options).verdict == "agree"
    (entry,) = read_entries(path)
    assert entry.witness["text"] == "é" and entry.witness["repeat"] >= 300


def dies_of(pattern, error=EngineDiedError):
    def change(text):
        if re.search(pattern, text):
            raise error("it died")
        return text

    return change


@pytest.mark.parametrize(
    ("pattern", "error", "survivors"),
    [
        ("[\u4e00-\u9fff]", EngineDiedError, ["가", "あ", "\u4dff", "\ua000"]),
        ("[\u0300-\u036f]", HangError, ["\u0483", "\u02ff"]),
        ("[\U0001f600-\U0001f64f\0]", EngineDiedError, ["\U0001f5ff", "\x01"]),
        (rf"\A{SPACE}", EngineDiedError, [f"a{SPACE}"]),
        ("\ufe0f\u20e3", EngineDiedError, ["\ufe0f", "\u20e3"]),
        (" {40}", EngineDiedError, [" " * 39, "\n" * 40]),
    ],
)
def test_an_accepted_death_withholds_only_what_kills(path, tmp_path, pattern, error, survivors):
    corpus = tmp_path / "texts.txt"
    corpus.write_text(f"a{' ' * 50}b\n{SPACE}\n", "utf-8")
    dying = port(dies_of(pattern, error))
    with sources(Toy(), dying) as both:
        report = audit(*both, cases="hazards or ordinary", corpus=[corpus], accept=path, update_accepted=True)
    assert report.verdict == "agree"
    with comparison(dying, accept=path) as compared:
        assert booked(compared, Encode(), *survivors) == {"agreed": len(survivors)}


@pytest.mark.parametrize("error", [EngineDiedError, HangError])
def test_a_death_that_turns_into_a_wrong_answer_goes_red(run, error):
    assert run(port(dies_of(SPACE, error)), update_accepted=True).verdict == "agree"
    worse = port(lambda text: "" if SPACE in text and len(text) > 4 else text, dies_of(SPACE, error))
    (finding,) = new_findings(run(worse))
    assert "has changed since it was accepted" in finding.cause


def test_a_death_that_version_1_guessed_too_wide_is_narrowed(path):
    path.write_text(
        'version = 1\n[[difference]]\nid = "1"\ncandidate = "py"\nkey = "k"\nkind = "crash"\n'
        'witness.text = "\\u4e00"\n'
        'trigger.code_points = ["U+3041..U+3096", "U+4E00..U+9FFF", "U+AC00..U+D7A3"]\n'
    )
    with comparison(port(dies_of("[\u4e00-\u9fff]"), without("가")), accept=path) as compared:
        assert booked(compared, Encode(), "\u9fff") == {"accepted": 1}
        assert booked(compared, Encode(), "あ", "가") == {"agreed": 1, "differs": 1}
