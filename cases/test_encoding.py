"""Both give the same ids. Equal decoded text would prove nothing."""

from itertools import chain

from tokequiv.audit.checker import EITHER
from tokequiv.audit.proofs import unproved
from tokequiv.inputs import added_tokens, classes, code_points, edges, generated, merges, vocabulary
from tokequiv.inputs.corpora import shipped, user_corpus


def test_text_edges(check, plan):
    check.encodes_alike(edges.text_edges(plan), add_special=EITHER)


def test_hazards(check):
    texts = [entry.text for entry in shipped("hazards")]
    check.encodes_alike(texts, add_special=EITHER, parse_special=EITHER)


def test_one_input_at_a_time(check):
    """An engine may take another path for a request that is no batch."""
    for entry in shipped("hazards")[::40] + shipped("prose")[::40]:
        check.encodes_alike([entry.text], add_special=EITHER)
        check.decodes_alike(check.ids_of([entry.text]), skip_special=EITHER)


def test_ordinary_texts(check):
    """Prose in many languages, and the user's own. A finding's impact is measured on these."""
    check.ordinary_texts_alike(chain(shipped("prose"), *map(user_corpus, check.options.corpus)))


def test_code_and_chat_markup(check):
    check.encodes_alike((entry.text for entry in shipped("code") + shipped("chat")), parse_special=EITHER)


def test_added_tokens_in_context(check, plan):
    check.encodes_alike(added_tokens.added_tokens_in_context(plan), parse_special=EITHER)


def test_tokens_alone(check, plan):
    unproved(check).encodes_alike(vocabulary.tokens_alone(plan))


def test_tokens_in_context(check, plan):
    unproved(check).encodes_alike(vocabulary.tokens_in_context(plan))


def test_merges_and_their_rivals(check, plan):
    unproved(check).encodes_alike(chain(merges.every_merge(plan), merges.rival_segmentations(plan)))


def test_character_classes(check, plan):
    check.encodes_alike(classes.class_sequences(plan))


def test_code_points(check, plan):
    check.encodes_alike(code_points.code_points_in_context(plan))


def test_decompositions(check, plan):
    check.encodes_alike(code_points.decompositions(plan))


def test_emoji_sequences(check, plan):
    check.encodes_alike(code_points.emoji_sequences(plan))


def test_generated_text(check, plan):
    check.encodes_alike(generated.texts(plan))


def test_generated_text_with_special_tokens(check, plan):
    check.encodes_alike(generated.texts_with_special_tokens(plan), add_special=EITHER, parse_special=EITHER)
