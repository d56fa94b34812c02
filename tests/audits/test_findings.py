"""Planted faults in the demo: each is found once, in its stage, with a minimal witness that replays."""

import json

import pytest

from auditing import DEMO, ROOT, audit, demo_copy, lose_bos, new_findings, program
from bench.plain import Plain

REFERENCE = f"hf:{DEMO / 'tokenizer.json'}"
SHORT = "same_ or text_edges or hazards or ordinary or added_tokens"
BARE = Plain.from_file(DEMO / "tokenizer.json")


def lose_merge(rank):
    def edit(content):
        result = "".join(content["model"]["merges"][rank])
        content["model"]["merges"] = [each for each in content["model"]["merges"] if "".join(each) != result]

    return edit


def swap_ids(content):
    vocab = content["model"]["vocab"]
    one, other = list(vocab)[900:902]
    vocab[one], vocab[other] = vocab[other], vocab[one]


def add_normalizer(kind):
    return lambda content: content["normalizer"]["normalizers"].insert(0, {"type": kind})


def set_flag(flag, value):
    return lambda content: content["added_tokens"][-1].update({flag: value})


def split_punctuation(content):
    content["pre_tokenizer"] = {"type": "Punctuation", "behavior": "Isolated"}


FILE_FAULTS = {
    "bos": (lose_bos, "post-processor"),
    "nfkc": (add_normalizer("NFKC"), "normalizer"),
    "lowercase": (add_normalizer("Lowercase"), "normalizer"),
    "byte-fallback": (lambda content: content["model"].update(byte_fallback=False), "model"),
    "merge": (lose_merge(40), "model"),
    "ids": (swap_ids, "model"),
    "lstrip": (set_flag("lstrip", True), "added-tokens"),
    "special": (set_flag("special", False), "added-tokens"),
    "split": (split_punctuation, "pre-tokenizer"),
    "decoder": (lambda content: content["decoder"]["decoders"].pop(), "decoder"),
}


def bare_answer(tokenizer, finding, item):
    if finding.op == "decode":
        return tokenizer.decode(item, **finding.options)
    return tokenizer.encode(item, **finding.options)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """One audit of every faulty file, read by `hf` and served as a black box."""
    folder = tmp_path_factory.mktemp("planted")
    paths = {name: demo_copy(folder / name, edit) for name, (edit, _) in FILE_FAULTS.items()}
    specs = {(name, "file"): f"hf:{path}" for name, path in paths.items()}
    specs |= {(name, "cmd"): program(path.parent, model=path) for name, path in paths.items()}
    report = audit(REFERENCE, *specs.values(), cases=f"{SHORT} or tokens_ or decoding_", profile="default")
    assert not report.errors
    return {
        key: (paths[key[0]], [each for each in new_findings(report) if each.candidate == source.id])
        for key, source in zip(specs, report.sources[1:], strict=True)
    }


@pytest.mark.parametrize("mode", ["file", "cmd"])
@pytest.mark.parametrize("name", FILE_FAULTS)
def test_a_planted_fault_is_one_minimal_finding_in_its_stage(planted, name, mode):
    path, (finding,) = planted[name, mode]
    assert finding.stage == FILE_FAULTS[name][1]
    assert (finding.confidence, bool(finding.when)) == ("confirmed", True)
    faulty = Plain.from_file(path)
    (item,) = finding.witness.values()
    answers = [bare_answer(each, finding, item) for each in (BARE, faulty)]
    assert answers == [finding.expected, finding.actual]
    assert finding.expected != finding.actual
    for shorter in (item[:at] + item[at + 1 :] for at in range(len(item))):
        assert bare_answer(BARE, finding, shorter) == bare_answer(faulty, finding, shorter)


def test_impact_is_by_language(planted):
    (lost_bos,), (lower_cased,) = planted["bos", "file"][1], planted["lowercase", "file"][1]
    assert lost_bos.share_affected == 1
    assert all(each.token_change == -each.texts for each in lost_bos.impact)
    shares = {each.language: each.affected / each.texts for each in lower_cased.impact}
    assert shares["German"] > 0.5 > shares["Thai"]


def test_an_equivalent_file_is_quiet_in_every_check(tmp_path):
    def respell(content):
        content["model"]["merges"] = [" ".join(merge) for merge in content["model"]["merges"]]
        content["normalizer"] = {"type": "Sequence", "normalizers": [content["normalizer"]]}

    report = audit(REFERENCE, demo_copy(tmp_path, respell))
    assert report.verdict == "agree"
    assert report.sources[1].identical_by_structure
    checks = [each for each in report.checks if each.name.startswith(("same", "decod"))]
    assert [each.name for each in checks if each.status != "agree"] == ["decoding_ids_past_the_vocabulary"]


def test_each_encoding_and_decoding_check_can_fail(tmp_path):
    faulty = program(
        tmp_path,
        encode="if not add_special: return tokenizer.encode(text, False, parse_special) + [5]",
        decode="return tokenizer.decode(ids, skip_special) + ' '",
    )
    report = audit(REFERENCE, faulty)
    assert {each.status for each in report.checks if each.inputs} == {"differ"}
    assert sum(each.status == "differ" for each in report.checks) >= 23


def test_a_difference_in_the_files_gets_an_input_made_for_it(tmp_path):
    step = {"type": "Replace", "pattern": {"String": "qzxj"}, "content": "q"}
    faulty = demo_copy(tmp_path, lambda content: content["normalizer"]["normalizers"].insert(0, step))
    (finding,) = new_findings(audit(REFERENCE, faulty, cases="same_"))
    assert finding.witness == {"text": "qzxj"}


@pytest.mark.slow
@pytest.mark.library
def test_a_pervasive_fault_hides_no_rare_one(tmp_path):
    faulty = program(
        tmp_path,
        encode="text = text.lower().replace('\\u200d', '')",
        model=demo_copy(tmp_path, lose_bos),
    )
    found = new_findings(audit(REFERENCE, faulty, cases=SHORT))
    assert {"", "\u200d"} <= {each.witness.get("text") for each in found}
    assert found[0].witness == {"text": ""}, "the one that affects most texts comes first"
    assert any("lower-cases any text" in each.cause for each in found)


@pytest.mark.slow
def test_ids_are_the_same_across_seeds_and_profiles(tmp_path):
    faulty = program(tmp_path, encode="text = text.replace('\\u200d', '').replace('\\r\\n', '\\n')")
    runs = [
        audit(REFERENCE, faulty, cases="generated_text or hazards", seed=seed, profile=profile)
        for seed, profile in ((0, "quick"), (0, "quick"), (7, "default"))
    ]
    assert runs[0].findings == runs[1].findings
    assert {each.id for each in runs[0].findings} == {each.id for each in runs[2].findings}
    assert len(runs[0].findings) == 2


@pytest.mark.parametrize("black_box", [False, True])
def test_two_models_are_one_finding(tmp_path, black_box):
    def reverse(content):
        vocab = content["model"]["vocab"]
        ordinary = list(vocab)[300:]
        vocab.update(zip(ordinary, reversed([vocab[each] for each in ordinary]), strict=True))

    other = demo_copy(tmp_path, reverse)
    report = audit(REFERENCE, program(tmp_path, model=other) if black_box else other)
    (finding,) = report.findings
    assert "different" in finding.cause
    assert [each.name for each in report.checks if each.status != "not-checked"] == ["same_model"]


def test_the_reference_can_be_the_odd_one_out(tmp_path):
    odd = demo_copy(tmp_path, add_normalizer("NFKC"))
    found = new_findings(audit(odd, REFERENCE, "gguf:demo", cases="hazards"))
    assert [each.odd_one_out for each in found] == ["hf", "hf"]


def test_the_users_corpus_is_compared_and_counted(tmp_path):
    corpus = tmp_path / "mine.jsonl"
    corpus.write_text(json.dumps({"text": "see zqj here", "language": "Jargon"}) + "\n")
    faulty = program(tmp_path, encode="text = text.replace('zqj', 'z')")
    assert audit(REFERENCE, faulty, cases="ordinary").verdict == "agree"
    (finding,) = new_findings(audit(REFERENCE, faulty, cases="ordinary", corpus=[corpus]))
    assert finding.witness == {"text": "zqj"}
    assert [each.language for each in finding.impact if each.affected] == ["Jargon"]


def test_a_candidate_that_encodes_nothing_is_incomplete(tmp_path, monkeypatch):
    (tmp_path / "mute.py").write_text(
        "class Mute:\n"
        "    def encode(self, texts, **options): raise NotImplementedError('not yet')\n"
        "    decode = encode\n"
    )
    monkeypatch.chdir(tmp_path)
    report = audit(REFERENCE, "py:mute:Mute", cases="hazards")
    assert report.verdict == "incomplete"
    assert "no encoding was compared" in report.errors[0]


def test_two_programs_that_refuse_everything_do_not_agree(tmp_path):
    refuses = program(tmp_path, encode="return dict(error='no')")
    assert audit(refuses, refuses, cases="hazards").verdict == "incomplete"


def test_two_black_boxes_are_compared_on_every_id(tmp_path):
    faulty = program(tmp_path / "faulty", decode="ids = [each for each in ids if each != 400]")
    (finding,) = new_findings(audit(program(tmp_path), faulty, cases="every_id"))
    assert finding.witness == {"ids": [400]}


def test_an_answer_that_changes_gets_no_invented_cause(tmp_path):
    forgetful = program(
        tmp_path, start="calls = []", encode="calls.append(1)\nif len(calls) % 97 == 0: return []"
    )
    (finding,) = new_findings(audit(REFERENCE, forgetful, cases="hazards"))
    assert sum(len(request["texts"]) for request in finding.witness["history"]) == 97


PY_PORT = """
import sys
sys.path.append({root!r})
from bench.plain import Plain

class Right:
    def __init__(self, path):
        self.tokenizer = Plain.from_file(path)

    def encode(self, texts, *, add_special, parse_special):
        return [self.tokenizer.encode(text, add_special, parse_special) for text in texts]

class Lower(Right):
    def encode(self, texts, **options):
        return super().encode([text.replace("Q", "q") for text in texts], **options)
"""


def test_an_object_with_only_encode_is_audited_on_that(tmp_path, monkeypatch):
    (tmp_path / "encoder.py").write_text(PY_PORT.format(root=str(ROOT)))
    monkeypatch.chdir(tmp_path)
    report = audit(REFERENCE, "py:encoder:Right", "py:encoder:Lower")
    assert not report.errors
    assert [(each.candidate, each.witness) for each in new_findings(report)] == [
        (report.sources[2].id, {"text": "Q"})
    ]
    statuses = {each.name: each.status for each in report.checks if each.candidate == report.sources[1].id}
    assert {status for name, status in statuses.items() if name.startswith("decod")} == {"not-checked"}
    assert "agree" in statuses.values()
    assert report.sources[1].version == ""  # None would read as "not loaded"
