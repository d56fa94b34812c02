"""Two pipelines are equal if their stages are, so the argument is one ruling for each stage.

The claim is about what the files say, with each step meaning what it does in the installed tokenizers. No
ruling here refutes it. A stage that is not shown to be equal gives *leads*, and only an engine that answers
one of them differently makes it a witness.
"""

from collections.abc import Iterator
from functools import partial
from itertools import compress

from tokequiv.prove.added_tokens import compare_added_tokens
from tokequiv.prove.argument import CLAIMABLE, Argument, Clock, Ruling, UndecidedError, ruled
from tokequiv.prove.before_the_model import NORMALIZER, PRE_TOKENIZER, BeforeTheModel
from tokequiv.prove.bpe_models import BpeModel, compare_bpe
from tokequiv.prove.invisible_cuts import rule_on_other_cuts
from tokequiv.prove.piece_models import compare_pieces
from tokequiv.prove.post_processors import compare_post_processors, saves_settings
from tokequiv.prove.tokenizer_file import TokenizerFile
from tokequiv.prove.words import Words

_OWN_LIBRARIES = ("sentencepiece", "tiktoken")


def argue(ours: TokenizerFile, theirs: TokenizerFile, clock: Clock | None = None) -> Argument:
    """Both files must be ones that their engines load."""
    clock = clock or Clock()
    rulings = [
        ruled("added-tokens", compare_added_tokens, ours, theirs, clock),
        *_text_to_ids(ours, theirs, clock),
        ruled("post-processor", compare_post_processors, ours, theirs),
    ]
    lost = {
        stage: f"In {file.name}, {what}" for file in (ours, theirs) for stage, what in file.description.lost
    }
    if lost and not ours.is_copy_of(theirs):
        rulings = [
            Ruling(each.stage, False, lost[each.stage]) if each.equal and each.stage in lost else each
            for each in rulings
        ]
    both_have = (True, ours.stores_pairs and theirs.stores_pairs, saves_settings(ours, theirs))
    claimed = tuple(compress(CLAIMABLE, both_have))
    return Argument(tuple(rulings), tuple(_assumptions(ours, theirs)), claimed)


def _text_to_ids(ours: TokenizerFile, theirs: TokenizerFile, clock: Clock) -> list[Ruling]:
    try:
        before = BeforeTheModel(ours, theirs, clock)
    except UndecidedError as error:
        return [Ruling(stage, False, str(error)) for stage in (NORMALIZER, PRE_TOKENIZER, "model")]
    words = before.words
    model = BpeModel(ours, words, clock) if ours.description.model == "BPE" else None
    return [
        *before.compare(partial(rule_on_other_cuts, ours, model, words)),
        ruled("model", _compare_models, ours, theirs, model, words, clock),
    ]


def _compare_models(
    ours: TokenizerFile, theirs: TokenizerFile, model: BpeModel | None, words: Words, clock: Clock
) -> Ruling:
    first, second = ours.description.model, theirs.description.model
    if first != second:
        return Ruling("model", False, f"{ours.name} has a {first} model, and {theirs.name} a {second} model.")
    if model:
        return compare_bpe(model, BpeModel(theirs, words, clock), words, clock)
    return compare_pieces(ours, theirs, words)


def _patterns(file: TokenizerFile) -> list[str]:
    steps = (*file.description.normalizer, *file.description.pre_tokenizer)
    return [step["pattern"]["Regex"] for step in steps if "Regex" in step.get("pattern", ())]


def _assumptions(*files: TokenizerFile) -> Iterator[str]:
    if _patterns(files[0]) != _patterns(files[1]):
        yield "The regex engine is taken to stay within its limit on backtracking."
    for file in files:
        if not file.parses_specials:
            yield f"{file.name} never parses special tokens, so the claim is for parse_special=false."
        if not file.adds_specials:
            yield f"{file.name} does not say what goes around a text, so the claim is for add_special=false."
        if file.description.format in _OWN_LIBRARIES:
            yield f"The code of {file.description.format} is taken to do what the file of {file.name} says."
