"""An excuse holds only where it predicts the whole answer, and only for the side that claims it."""

import pytest

from scripted import Toy, booked, comparison
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode

ENTRY = 'version = 1\n[[difference]]\nid = "1"\ncandidate = "py"\nkey = "k"\n'


def accepting(tmp_path, entry):
    (tmp_path / "accepted.toml").write_text(ENTRY + entry, "utf-8")
    return {"accept": tmp_path / "accepted.toml"}


def test_a_trigger_excuses_only_what_goes_away_with_it(tmp_path):
    port = Toy(encoded=lambda text: text.replace("§", "").replace("7", "1"))
    entry = 'witness = { text = "§" }\ntrigger.code_points = ["U+00A7"]\n'
    with comparison(port, **accepting(tmp_path, entry)) as compared:
        assert booked(compared, Encode(), "a", "a§b", "§§") == {"agreed": 1, "accepted": 2}
        assert booked(compared, Encode(), "§7") == {"differs": 1}


def test_a_trigger_acts_only_under_its_options(tmp_path):
    entry = 'witness = { text = "§" }\noptions.add_special = true\ntrigger.code_points = ["U+00A7"]\n'
    with comparison(
        Toy(encoded=lambda text: text.replace("§", "")), **accepting(tmp_path, entry)
    ) as compared:
        assert booked(compared, Encode(add_special=True), "a§") == {"accepted": 1}
        assert booked(compared, Encode(), "a§") == {"differs": 1}


def test_a_patch_must_give_the_whole_answer(tmp_path):
    port = Toy(encoded=lambda text: text.replace("\r\n\r\n", "").replace("\r\n", "\n"))
    entry = 'witness = { text = "\\r\\n" }\ntrigger.experiment = "input:crlf"\n'
    with comparison(port, **accepting(tmp_path, entry)) as compared:
        assert booked(compared, Encode(), "a\r\nb") == {"accepted": 1}
        assert booked(compared, Encode(), "a\r\n\r\nb") == {"differs": 1}


def refusing(part):
    def change(text):
        if part in text:
            raise ValueError("no")
        return text

    return change


def test_an_accepted_wrong_answer_excuses_no_exception(tmp_path):
    port = Toy(encoded=lambda text: refusing("§§")(text).replace("§", ""))
    entry = 'witness = { text = "§" }\ntrigger.code_points = ["U+00A7"]\n'
    with comparison(port, **accepting(tmp_path, entry)) as compared:
        assert booked(compared, Encode(), "a§", "a§§") == {"accepted": 1, "differs": 1}


@pytest.mark.parametrize("trigger", ['trigger.experiment = "input:crlf"', 'trigger.code_points = ["U+000D"]'])
def test_a_witness_that_now_fails_is_booked(tmp_path, trigger):
    entry = f'witness = {{ text = "\\r\\n" }}\n{trigger}\n'
    with comparison(Toy(encoded=refusing("\r")), **accepting(tmp_path, entry)) as compared:
        assert compared.ledger.verdict() == "differ"


def test_the_references_spacing_excuses_no_candidate_that_fails_the_probe():
    port = Toy(decoded=lambda text: " " + refusing("a a")(text))
    with comparison(port, Toy(traits=["decode-spacing"])) as compared:
        assert booked(compared, Decode(), (98,)) == {"differs": 1}


def test_a_wrong_answer_that_was_first_given_to_an_explanation_is_booked_when_it_is_used():
    with comparison(Toy(encoded=lambda text: text.replace("§", ""))) as compared:
        with compared.explaining():
            compared.judges.ask_aside(Encode(), ["§"])
        compared.book_asides("check")
        assert not compared.ledger.fails(strict=False)
        compared.judges.ask_aside(Encode(), ["§"])
        compared.book_asides("check")
        assert compared.ledger.fails(strict=False)


def test_a_cause_that_was_only_explained_excuses_nothing():
    with comparison(Toy(encoded=lambda text: text.replace("§", ""))) as compared:
        assert booked(compared, Encode(), "§") == {"differs": 1}
        assert compared.known.patches and not compared.excuses.known.patches
        assert booked(compared, Encode(), "a§") == {"differs": 1}


def refuse_nothing(text):
    if not text:
        raise ValueError("no ids")
    return text


@pytest.mark.parametrize(
    ("trait", "fault", "ids"), [("empty-decode", refuse_nothing, ()), ("decode-spacing", " {}".format, (97,))]
)
def test_a_trait_excuses_the_side_that_claims_it(trait, fault, ids):
    for candidate, reference, heading in (
        (Toy(decoded=fault, traits=[trait]), Toy(), "tolerated"),
        (Toy(), Toy(decoded=fault, traits=[trait]), "tolerated"),
        (Toy(decoded=fault), Toy(), "differs"),
        (Toy(decoded=fault), Toy(traits=[trait]), "differs"),
    ):
        with comparison(candidate, reference) as compared:
            assert booked(compared, Decode(), ids) == {heading: 1}
