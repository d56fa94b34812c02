"""An entry with a fitted change excuses what the change predicts, and pins probes around what it acts on."""

import re

import pytest

from auditing import audit, new_findings
from scripted import Toy, booked, comparison, sources
from tokequiv.formats.accept_file import read_entries
from tokequiv.ops.encode import Encode

DROPPED = "[\u200b\u200d]"


def port(worse=str):
    toy = Toy(encoded=lambda text: re.sub(DROPPED, "", worse(text)))
    toy.name = "toy"
    return toy


def run(candidate, path, **options):
    with sources(Toy(), candidate) as both:
        return audit(*both, cases="same_model or hazards", accept=path, **options)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    path = tmp_path_factory.mktemp("written") / "accepted.toml"
    assert run(port(), path, update_accepted=True).verdict == "agree"
    return path.read_text()


@pytest.fixture
def path(tmp_path, written):
    (tmp_path / "accepted.toml").write_text(written)
    return tmp_path / "accepted.toml"


def test_the_entry_holds_the_change_as_data(path):
    (entry,) = read_entries(path)
    assert "drops U+200B" in entry.cause
    assert (len(entry.trigger["changes"]), entry.trigger["probed"]) == (1, ["U+200B", "U+200D"])
    assert run(port(), path, seed=5).verdict == "agree"


def test_only_what_the_change_predicts_is_excused(path):
    with comparison(port(lambda text: text.replace("\u200bz", "")), accept=path) as compared:
        assert booked(compared, Encode(), "a\u200bb", "z\u200d") == {"accepted": 2}
        assert booked(compared, Encode(), "a\u200bz") == {"differs": 1}


def test_a_change_that_no_input_of_the_run_shows_is_caught_by_a_probe(path):
    (finding,) = new_findings(run(port(lambda text: text.replace("\u200b\u200b", "?")), path))
    assert "has changed since it was accepted" in finding.cause


def test_a_change_that_is_not_valid_names_the_file_and_the_way_out(path):
    path.write_text(path.read_text().replace("rewrite", "rewrit"))
    (error,) = run(port(), path).errors
    assert re.search(r"accepted\.toml: a change of \w+ is not valid .*--update-accepted", error)
