"""The prover and the real engine agree on tiny tokenizers, for every text up to a length.

`python -m bench.proofs.soak` runs the same properties for as long as it is told.
"""

import json
import os
from dataclasses import replace
from functools import wraps

import pytest
from hypothesis import HealthCheck, Phase, assume, event, given, seed, settings
from hypothesis import strategies as st

import tiny_tokenizers as tiny
from tokequiv.adapters.drivers.hf import load
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description
from tokequiv.formats.tokenizer_json import parse_tokenizer_json, to_tokenizer_json
from tokequiv.prove.alphabet import engine
from tokequiv.prove.argument import Clock, UndecidedError
from tokequiv.prove.cuts import Cuts, Place
from tokequiv.prove.normal_form import pre_tokenizer_steps
from tokequiv.prove.prover import argue
from tokequiv.prove.tokenizer_file import TokenizerFile

pytestmark = [pytest.mark.slow, pytest.mark.library]

SEED = int(os.environ.get("PROOF_SEED", 0))
SCALE = int(os.environ.get("PROOF_SCALE", 1))


def seeded(examples, *strategies):
    quiet = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    chosen = settings(max_examples=examples * SCALE, phases=(Phase.generate, Phase.shrink), **quiet)
    return lambda test: seed(SEED)(chosen(given(*strategies)(where_the_engine_answers(test))))


def where_the_engine_answers(test):
    """On a few drawn patterns it gives up backtracking and panics, which leaves nothing to compare with."""

    @wraps(test)
    def answered(*arguments, **keywords):
        try:
            test(*arguments, **keywords)
        except BaseException as error:  # a Rust panic is no Exception
            if type(error).__name__ != "PanicException" or "retry-limit" not in str(error):
                raise
            event("the engine reached its limit on backtracking")
            assume(False)

    return answered


def as_file(description):
    """The prover's reading of a tokenizer.json, and the library's."""
    text = json.dumps(to_tokenizer_json(description))
    try:
        tokenizer = load(text)
    except Exception:  # tokenizers 1.0 refuses some orders of steps
        assume(False)
    return TokenizerFile("hf", parse_tokenizer_json(json.loads(text), "tiny")), tokenizer


def differing(first, second, texts, *, add_special=False, parse_special=True):
    ids = (
        each.encode(texts, add_special=add_special, parse_special=parse_special) for each in (first, second)
    )
    return [text for text, ours, theirs in zip(texts, *ids, strict=True) if ours != theirs]


def leads_of(argument):
    return [lead for gap in argument.gaps for lead in gap.leads]


@seeded(60, tiny.chains(), st.text("ab é", min_size=1, max_size=3))
def test_cuts_differ_exactly_where_the_engine_cuts_differently(chains, token):
    described = [Description("BPE", (), pre_tokenizer=steps) for steps in chains]
    try:
        cuts = Cuts(*(list(pre_tokenizer_steps(each)) for each in described), (), Clock())
        sides = [engine().stages(each) for each in described]
    except (UndecidedError, TokequivError):
        assume(False)
    claimed, dropping = cuts.differing_texts(), cuts.differing_texts(dropping=True)
    event("cuts", "differ" if claimed else "equal")
    texts = [*tiny.every_text("ab é\n", 4), *tiny.every_text("a 1.A", 3), *claimed]
    ours, theirs = (dict(zip(texts, each.words(texts), strict=True)) for each in sides)
    seen = {text for text in texts if ours[text] != theirs[text]}
    # Dropping the first of two equal characters gives the same words as dropping the second.
    assert seen >= set(claimed) or dropping
    assert not seen or len(claimed[0]) <= min(map(len, seen))
    for whole in (False, True):
        suggested = list(cuts.texts_around(token.encode(), Place(1, whole)))
        words = sides[1].words(suggested) if suggested else theirs.values()
        holding = [any(token == word if whole else token in word for word in each) for each in words]
        assert all(holding) if suggested else not any(holding)


@seeded(80, tiny.merge_orders())
def test_merge_orders_are_proved_or_refuted(pair):
    (ours, first), (theirs, second) = map(as_file, pair)
    argument = argue(ours, theirs)
    event("merge orders", "differ" if argument.gaps else "equal")
    if not argument.gaps:
        assert not differing(first, second, tiny.every_text("abc", 7))
    elif not any(pair[0].model_options.values()):  # with affixes, a lead may need to be inside a word
        assert differing(first, second, leads_of(argument))


@seeded(80, tiny.merge_lists("abc"), st.data())
def test_scores_with_ties_against_merges_are_proved_or_refuted(tmp_path_factory, vocabulary, data):
    scored = tiny.Scored((piece, -data.draw(st.integers(0, 3))) for piece in vocabulary[0])
    description = scored.described(tmp_path_factory.getbasetemp())
    merges = data.draw(st.one_of(st.just(description.merges), st.just(vocabulary[1])))
    theirs, tokenizer = as_file(replace(description, merges=merges))
    argument = argue(TokenizerFile("spm", description, stores_pairs=False), theirs)
    event("scores", "differ" if argument.gaps else "equal")
    texts = leads_of(argument) if argument.gaps else tiny.every_text("abc", 7)
    assert bool(differing(scored, tokenizer, texts, parse_special=False)) == bool(argument.gaps)


@seeded(120, tiny.pipelines())
def test_no_pipeline_that_differs_is_proved(pair):
    (ours, first), (theirs, second) = map(as_file, pair)
    argument = argue(ours, theirs)
    texts = [*leads_of(argument), *tiny.every_text(tiny.LETTERS, 5), *tiny.every_text("a ▁\n.1", 3)]
    found = differing(first, second, texts, add_special=True)
    if pair[0].special_ids | pair[1].special_ids:
        found = found or differing(first, second, texts, parse_special=False)
    if argument.gaps:
        event(
            "pipelines",
            "a lead shows" if set(found) & set(leads_of(argument)) else "differ" if found else "open",
        )
    else:
        event("pipelines", "proved")
    assert argument.gaps or not found
