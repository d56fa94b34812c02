"""Both give the same text for the same ids."""

from itertools import chain

from tokequiv.audit.checker import EITHER
from tokequiv.inputs import decoding, generated
from tokequiv.inputs.corpora import shipped


def test_decoding_every_id(check, plan):
    if plan.description:
        check.decodes_alike(decoding.every_id(plan))
    else:
        used = check.ids_of(entry.text for entry in shipped("prose") + shipped("hazards"))
        check.decodes_alike((index,) for index in range(1 + max(chain.from_iterable(used), default=-1)))
    check.decodes_alike([()], skip_special=EITHER)


def test_decoding_shuffled_vocabulary(check, plan):
    """With specials skipped, so that a token wrongly marked special shows as well."""
    check.decodes_alike(decoding.shuffled_vocabulary(plan), skip_special=True)


def test_decoding_split_characters(check, plan):
    check.decodes_alike(decoding.split_characters(plan))


def test_decoding_ids_past_the_vocabulary(check):
    """A model can emit every id below the vocab_size of its config.json."""
    for checker, comparison in check.each():
        pair = comparison.pair
        if not pair.spare_ids:
            comparison.ledger.skip(check.name, "no config.json has a vocab_size beyond the vocabulary")
        checker.decodes_alike(decoding.with_spare_ids(pair.spare_ids, pair.plain_ids), skip_special=EITHER)


def test_decoding_real_text(check, plan):
    texts = [*decoding.decoding_hazards(plan), *(entry.text for entry in shipped("code") + shipped("chat"))]
    check.decodes_alike(check.ids_of(texts))
    check.decodes_alike(check.ids_of(texts[::8], add_special=True), skip_special=EITHER)


def test_decoding_generated_ids(check, plan):
    check.decodes_alike(generated.id_lists(plan), skip_special=EITHER)
