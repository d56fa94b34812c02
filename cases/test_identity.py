"""The two are the same model, and no difference between their files changes an answer."""

from tokequiv.audit.checker import EITHER
from tokequiv.audit.proofs import try_proof
from tokequiv.inputs import added_tokens


def test_same_model(check):
    """Two different models are one finding, and the other cases are then not checked."""
    check.encodes_alike(["", "a"], add_special=EITHER)


def test_same_vocabulary(check):
    check.structural_differences_show("model")


def test_same_added_tokens(check, plan):
    check.encodes_alike(token.content for token in (plan.description.added if plan.description else ()))
    check.structural_differences_show("added-tokens")
    check.decodes_alike(added_tokens.added_token_ids(plan), skip_special=EITHER)


def test_same_stages(check):
    check.structural_differences_show("normalizer", "pre-tokenizer", "post-processor", "decoder")


def test_proof(check):
    """The two files give the same ids for every text. Where that is not shown, the prover suggests texts."""
    try_proof(check)
