"""An answer that depends on its batch or on earlier requests is one finding, with the shortest history."""

import json
from copy import copy
from pathlib import Path

import pytest

import scripted
from auditing import audit, cli_here, demo_copy, new_findings, program, replay_status
from tokequiv.adapters.base import EngineDiedError
from tokequiv.explain.history_search import HistorySearch
from tokequiv.ops.encode import Encode
from tokequiv.ops.history import Request

pytestmark = pytest.mark.plumbing


class Remembering(scripted.Toy):
    """Each process has a memory of its own."""

    def restart(self):
        fresh = copy(self)
        fresh.memory = {}
        return fresh


class Cached(Remembering):
    def __init__(self, key):
        super().__init__()
        self.key = key

    def encode(self, texts, **options):
        right = super().encode(texts, **options)
        return [
            self.memory.setdefault(self.key(t, **options), ids) for t, ids in zip(texts, right, strict=True)
        ]


class Sticky(Remembering):
    def encode(self, texts, *, add_special, parse_special):
        self.memory["add"] = self.memory.get("add") or add_special
        return super().encode(texts, add_special=self.memory["add"], parse_special=parse_special)


class WrongOnAHit(Remembering):
    def encode(self, texts, **options):
        hits = [(text, *options.values()) in self.memory for text in texts]
        self.memory |= {(text, *options.values()): True for text in texts}
        return [
            ids[: -1 if hit else None]
            for ids, hit in zip(super().encode(texts, **options), hits, strict=True)
        ]


class Sorted(scripted.Toy):
    def encode(self, texts, **options):
        return super().encode(sorted(texts, key=len) if len(texts) > 32 else texts, **options)


class KeepsItsTail(Remembering):
    def decode(self, ids, **options):
        texts = super().decode(ids, **options)
        texts[0] = self.memory.pop("tail", "") + texts[0]
        self.memory |= {"tail": "?"} if texts[-1].endswith("🦊") else {}
        return texts


class Overrunning(Remembering):
    """Like a read past a buffer, which finds memory there once the heap has grown."""

    def encode(self, texts, **options):
        self.memory["heap"] = self.memory.get("heap", 0) + sum(map(len, texts))
        if any("WORD" in text for text in texts):
            raise ValueError("bad bytes") if self.memory["heap"] > 300 else EngineDiedError("SIGSEGV")
        return super().encode(texts, **options)


def findings_of(port, cases="any_order"):
    with scripted.sources(scripted.Toy(), port) as sources:
        return new_findings(audit(*sources, cases=cases))


def shape(finding):
    return [len(each.get("texts") or each["ids"]) for each in finding.witness["history"]]


@pytest.mark.parametrize(
    ("port", "sizes", "words"),
    [
        (Cached(lambda text, **_: text), [1, 1], "That answer is right for add_special="),
        (Cached(lambda text, **o: (text[:64], *o.values())), [1, 1], "right for the other input"),
        (Cached(lambda text, **o: (text[-16:], *o.values())), [1, 1], "right for the other input"),
        (Sticky(), [1, 1], "right for add_special=true"),
        (WrongOnAHit(), [1, 1], "after 1 earlier request"),
        (KeepsItsTail(), [1, 1], "after 1 earlier request"),
        (Sorted(), [33], "in a batch of 33, but not in a request of its own"),
    ],
)
def test_a_fault_of_state_is_one_finding_with_the_shortest_history(port, sizes, words):
    (finding,) = findings_of(port, "any_order or hazards or one_input")
    assert (shape(finding), finding.confidence) == (sizes, "confirmed")
    assert words in finding.cause


def test_a_right_cache_is_quiet():
    assert not findings_of(
        Cached(lambda text, **options: (text, *options.values())), "any_order or after_all"
    )


def test_state_hides_no_other_fault():
    port = Sticky(encoded=lambda text: text.replace("7", "1"))
    found = findings_of(port, "any_order or hazards or code_and_chat")
    assert sorted("history" in each.witness for each in found) == [False, True]
    assert {"text": "7"} in [each.witness for each in found]


def test_a_crash_among_the_requests_hides_no_state_in_later_ones():
    def dies(text):
        if "WORD" in text:
            raise EngineDiedError("as the script says")
        return text

    port = KeepsItsTail(encoded=dies)
    assert sorted((each.kind, "history" in each.witness) for each in findings_of(port)) == [
        ("crash", False),
        ("mismatch", True),
    ]


def test_an_input_that_ends_in_an_error_or_a_crash_by_turns_is_one_crash_that_can_be_accepted(tmp_path):
    options = {"cases": "hazards or any_order", "accept": tmp_path / "accept.toml"}
    with scripted.sources(scripted.Toy(), Overrunning()) as sources:
        (finding,) = audit(*sources, update_accepted=True, **options).findings
        assert (finding.kind, finding.witness) == ("crash", {"text": "WORD"})
        assert audit(*sources, seed=1, **options).verdict == "agree"


def test_the_state_of_the_reference_is_named_as_that():
    with scripted.sources(Cached(lambda text, **_: text), scripted.Toy()) as sources:
        (finding,) = new_findings(audit(*sources, cases="any_order or hazards"))
    assert (finding.cause.startswith("The reference"), shape(finding)) == (True, [1, 1])


def test_a_program_that_cannot_run_twice_is_explained_all_the_same(tmp_path):
    lock = f"os.close(os.open({str(tmp_path / 'lock')!r}, os.O_CREAT | os.O_EXCL))"
    report = audit(
        "hf:demo", program(tmp_path, start=lock, encode="text = text.replace('7', '1')"), cases="hazards"
    )
    assert [each.witness for each in new_findings(report)] == [{"text": "7"}]
    assert "second process" in " ".join(report.sources[1].notes)


def test_one_culprit_among_thousands_is_found():
    class Poisoned(Remembering):
        def encode(self, texts, **options):
            self.memory |= {"poisoned": True} if "1234" in texts else {}
            return super().encode(
                [text + "!" * ("poisoned" in self.memory and text == "z") for text in texts], **options
            )

    log = [Request(Encode(), [str(start + at) for at in range(50)]) for start in range(0, 5000, 50)]
    with scripted.comparison(Poisoned()) as compared:
        search = HistorySearch(compared.pair.candidate, Encode(), "z", timeout=None)
        found = search.find([*log, Request(Encode(), ["y", "z"])])
    assert [each.inputs for each in found.history] == [["1234"], ["z"]]


PREFIX_CACHE = """
    if text.startswith("<s>") and parse_special:
        head = cache.setdefault("<s>", tokenizer.encode("<s>", add_special))
        return head + tokenizer.encode(text, False)[1:]
"""


@pytest.mark.slow
def test_a_cache_whose_key_lacks_an_option_replays_in_a_new_process(tmp_path, capfd):
    port = program(tmp_path / "port", start="cache = dict()", encode=PREFIX_CACHE)
    (finding,) = new_findings(audit("hf:demo", port, cases="any_order or added_tokens_in_context"))
    first, second = finding.witness["history"]
    assert first["add_special"] != second["add_special"]
    assert replay_status(finding, tmp_path) == 1
    sound = program(tmp_path / "sound")
    assert cli_here(capfd, *(sound if each == port else each for each in finding.replay[1:])).returncode == 0


def test_a_source_with_a_relative_path_replays_from_another_folder(tmp_path, monkeypatch):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    port = program(Path("port"), encode="text = text.replace('7', '1')")
    (finding,) = new_findings(audit(demo_copy(Path("model")), port, cases="hazards"))
    assert replay_status(finding, elsewhere) == 1


@pytest.mark.parametrize("history", [[], [{"op": "stop"}], [{"op": "encode", "texts": ["b"]}], 3])
def test_show_refuses_a_history_that_is_none_or_lacks_the_input(capfd, history):
    done = cli_here(capfd, "show", "hf:demo", "--json", json.dumps({"text": "a", "history": history}))
    assert (done.returncode, "history" in done.stderr) == (2, True)
