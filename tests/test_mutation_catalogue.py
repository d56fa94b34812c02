"""The benchmark's faults are real, its rewrites are harmless, and its program is faithful."""

import json
import shlex
import subprocess
from dataclasses import replace

import pytest

from bench.mutation import quirks
from bench.mutation.bases import load_base
from bench.mutation.catalogue import beyond_short_texts, command, faults, prove, rewrites, write_base
from bench.mutation.edits import put
from bench.mutation.plan import Table
from bench.mutation.port import Port, Quirk
from bench.mutation.programs import QUIRKS
from bench.mutation.proof import Unproven, is_tolerated, plant, replay, witnesses
from bench.plain import BEFORE_1, Plain

pytestmark = pytest.mark.plumbing

FAULTS = {fault.name: fault for fault in faults()}
STAGES = {"added-tokens", "normalizer", "pre-tokenizer", "model", "post-processor", "decoder"}
TEXTS = [
    "",
    " It's  2019,\tISN'T it?\r\n\n 1234567 ",
    "e\u0301 É İ ΟΣ ﬁ ǅ 中国 \u1112\u1161 👩\u200d💻\0\x85\u2028\ufeff▁",
    "a <|endoftext|> <s>b</s> [MASK]<mask> <extra_id_1><think>",
]

REFUSED = pytest.mark.xfail(not BEFORE_1, reason="1.0 refuses the file", raises=ValueError, strict=True)
IGNORED = pytest.mark.xfail(not BEFORE_1, reason="1.0 ignores this decoder", raises=Unproven, strict=True)
ON_1 = {
    "mistral.byte-in-lower-case": [REFUSED],
    "smollm2.regex-as-nested-split": [REFUSED],
    "t5.punctuation-isolated": [REFUSED],
    "t5.sequence-nested": [REFUSED],
    "t5.whitespace-split-twice": [REFUSED],
    "gpt2.space-before-comma-removed": [IGNORED],
    "smollm2.crlf-decoded-as-lf": [IGNORED],
}


def sampled(items, step):
    """Every item as a parameter; all but a sample are slow."""
    return [
        pytest.param(
            item, id=item.name, marks=[pytest.mark.slow] * bool(index % step) + ON_1.get(item.name, [])
        )
        for index, item in enumerate(items)
    ]


def request(witness):
    inputs = {"texts": [witness.text]} if witness.op == "encode" else {"ids": [witness.ids]}
    return {"op": witness.op, **inputs, **witness.options}


def serve(path, quirk, *requests):
    lines = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in requests)
    done = subprocess.run(shlex.split(command(path, quirk)), input=lines.encode(), capture_output=True)
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()]


def probes(base):
    tokenizer = base.tokenizer
    vocabulary = tokenizer.decode(list(range(0, tokenizer.native.get_vocab_size(), 13)))
    clues = [*TEXTS, vocabulary, *(tokenizer.pieces(text) for text in TEXTS[:2])]
    return [witness for clue in clues for witness in witnesses(base, clue)]


def test_the_catalogue_is_large_and_labelled():
    names = [each.name for each in (*faults(), *rewrites())]
    assert len(set(names)) == len(names)
    assert len(FAULTS) >= 310
    assert len(rewrites()) >= 32
    assert len(QUIRKS) >= len(quirks.TABLE.plans) >= 80
    assert {fault.stage for fault in FAULTS.values()} == STAGES


@pytest.mark.parametrize("fault", sampled([each for each in faults() if not each.quirk][::3], 7))
def test_a_written_fault_shows_on_bare_tokenizers(fault, tmp_path):
    path = fault.write(tmp_path)
    assert list(tmp_path.iterdir()) == [tmp_path / "tokenizer.json"]
    expected = replay(load_base(fault.base).tokenizer, fault.witness())
    assert replay(Plain.from_file(path), fault.witness()) != expected


@pytest.mark.parametrize("fault", sampled([each for each in faults() if each.quirk], 15))
def test_a_quirk_is_proven(fault):
    assert prove(fault)


@pytest.mark.skipif(not BEFORE_1, reason="1.0 has neither offsets nor a plain loader")
@pytest.mark.parametrize("fault", sampled([each for each in beyond_short_texts() if each.kind != "time"], 15))
def test_a_fault_beyond_short_texts_is_proven(fault):
    assert fault.is_proven()


def test_the_seed_picks_the_fault(tmp_path):
    fault = FAULTS["bert.token-lost-1"]
    first = fault.write(tmp_path).read_bytes()
    plant.cache_clear()
    assert fault.write(tmp_path).read_bytes() == first
    assert replace(fault, seed=1).write(tmp_path).read_bytes() != first


def test_a_change_that_shows_nowhere_is_not_proven():
    table = Table()
    table.file("bert", "no-fault", put("normalizer/strip_accents", True), "é")
    with pytest.raises(Unproven):
        plant(table.plans[0], 0)


def test_ties_and_broken_characters_prove_nothing():
    t5 = load_base("t5")
    one, two = (t5.tokenizer.native.token_to_id(piece) for piece in (".", "..."))
    assert is_tolerated(t5, [one, two], [two, one])
    assert not is_tolerated(t5, [two], [one] * 3)
    assert is_tolerated(t5, "\ufffd\ufffd", "A\ufffd")


@pytest.mark.parametrize("rewrite", sampled(rewrites(), 8))
def test_a_rewrite_changes_the_file_and_no_answer(rewrite, tmp_path):
    base = load_base(rewrite.base)
    text = rewrite.write(tmp_path).read_text(encoding="utf-8")
    assert text != json.dumps(base.spec, ensure_ascii=False)
    tokenizer = Port(text).tokenizer
    for witness in probes(base):
        assert replay(tokenizer, witness) == replay(base.tokenizer, witness)


@pytest.mark.parametrize("name", ["gpt2", "mistral"])
def test_hooks_that_change_nothing_add_no_difference(name):
    base = load_base(name)
    port = Port(base.text, Quirk(chunks=lambda text: [text], piece=str))
    for witness in probes(base):
        value = witness.text if witness.op == "encode" else list(witness.ids)
        assert getattr(port, witness.op)(value, **witness.options) == replay(base.tokenizer, witness)


def test_without_a_quirk_the_program_is_faithful(tmp_path):
    base = load_base("bert")
    padded = next(each for each in beyond_short_texts() if each.name == "bert.padding-saved")
    asked = probes(base)
    requests = [{"op": "hello", "protocol": 1}, *map(request, asked), {"op": "chat"}]
    status, (hello, *answers, refusal) = serve(padded.write(tmp_path / "a b"), None, *requests)
    assert (status, hello["protocol"], list(refusal)) == (0, 1, ["unsupported"])
    assert answers == [{"results": [replay(base.tokenizer, witness)]} for witness in asked]


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("gpt2.id-0-not-found", (0, [{"results": [[]]}])),
        ("bert.noncharacters-throw", (0, [{"results": [{"error": "ValueError: cannot handle this input"}]}])),
        ("bert.crash-on-last-id", (139, [])),
        ("mistral.hang-on-20000-letters", (0, [])),
    ],
)
def test_the_program_shows_its_quirk(name, outcome, tmp_path):
    fault = FAULTS[name]
    path = fault.write(tmp_path / "candidate")
    assert path.read_bytes() == write_base(fault.base, tmp_path / "base").read_bytes()
    assert serve(path, fault.quirk, request(fault.witness())) == outcome
