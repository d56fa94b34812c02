"""Post-processors are equal when they lay out the same ids around a text, and around a pair."""

from collections.abc import Sequence

from tokequiv.formats.description import Step
from tokequiv.prove.argument import Ruling, UndecidedError
from tokequiv.prove.normal_form import check_known
from tokequiv.prove.tokenizer_file import TokenizerFile

_STAGE = "post-processor"
_Layout = list[tuple[int | str, int]]
"""Special ids, and "A" and "B" for the texts, each with its type id."""


def _layouts(steps: Sequence[Step]) -> tuple[_Layout, _Layout]:
    """Of one text, and of a pair."""
    if not steps:
        return [("A", 0)], [("A", 0), ("B", 1)]
    if len(steps) > 1:
        raise UndecidedError("The prover does not know a sequence of post-processors that each add ids.")
    (step,) = steps
    if step["type"] == "TemplateProcessing":
        return _filled(step, step["single"]), _filled(step, step["pair"])
    start, end = step["cls"][1], step["sep"][1]
    single: _Layout = [(start, 0), ("A", 0), (end, 0)]
    if step["type"] == "BertProcessing":
        return single, [*single, ("B", 1), (end, 1)]
    if not step.keys() >= {"trim_offsets", "add_prefix_space"}:  # before 1.0, it then runs as BertProcessing
        raise UndecidedError("The prover does not know a RobertaProcessing that lacks one of its keys.")
    return single, [*single, (end, 0), ("B", 0), (end, 0)]


def _filled(step: Step, items: Sequence[Step]) -> _Layout:
    tokens = step["special_tokens"]
    return [
        (mark, entry["type_id"])
        for item in items
        for kind, entry in item.items()
        for mark in ([entry["id"]] if kind == "Sequence" else tokens[entry["id"]]["ids"])
    ]


def _spelled(layout: _Layout, *, adding: bool = True, typed: bool = False) -> str:
    """Type ids count only beside a special token. Without one, engines fill them as they like."""
    typed = typed and any(isinstance(mark, int) for mark, _ in layout)
    kept = ((mark, kind) for mark, kind in layout if adding or isinstance(mark, str))
    return " ".join(f"{mark}:{kind}" if typed else str(mark) for mark, kind in kept) or "nothing"


def compare_post_processors(ours: TokenizerFile, theirs: TokenizerFile) -> Ruling:
    files = ours, theirs
    for step in (*ours.description.post_processor, *theirs.description.post_processor):
        check_known(step, _STAGE)
    steps = [[s for s in each.description.post_processor if s["type"] != "ByteLevel"] for each in files]
    ruling = _compare_layouts(ours, theirs, steps)
    if ruling.equal and saves_settings(ours, theirs):
        return Ruling(_STAGE, False, "The saved truncation or padding differs, and a plain loader obeys it.")
    return ruling


def _compare_layouts(ours: TokenizerFile, theirs: TokenizerFile, steps: Sequence[Sequence[Step]]) -> Ruling:
    if steps[0] and steps[0] == steps[1]:
        return Ruling(_STAGE, True, "The steps are the same.")
    (our_single, our_pair), (their_single, their_pair) = map(_layouts, steps)
    adding = ours.adds_specials and theirs.adds_specials
    first, second = _spelled(our_single, adding=adding), _spelled(their_single, adding=adding)
    if first != second:
        reason = f"A text is laid out as `{first}` in {ours.name}, and as `{second}` in {theirs.name}."
        return Ruling(_STAGE, False, reason, ("", "a"))
    reason = f"Both lay a text out as `{first}`"
    if ours.stores_pairs and theirs.stores_pairs:
        first, second = _spelled(our_pair, typed=True), _spelled(their_pair, typed=True)
        if first != second:
            reason = f"A pair is laid out as `{first}` in {ours.name}, and as `{second}` in {theirs.name}."
            return Ruling(_STAGE, False, reason)
        reason += f", and a pair as `{first}`"
    return Ruling(_STAGE, True, reason + ".")


def saves_settings(ours: TokenizerFile, theirs: TokenizerFile) -> bool:
    """Whether both formats can save truncation and padding, and the files differ in them."""
    first, second = ours.description, theirs.description
    return first.format == second.format and first.saved != second.saved
