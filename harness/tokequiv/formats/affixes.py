"""The tokens that a post-processor puts before and after a text."""

from collections.abc import Sequence

from tokequiv.formats.description import Description, Step


def edge_ids(description: Description) -> tuple[list[int], list[int]]:
    before: list[int] = []
    after: list[int] = []
    for step in description.post_processor:
        if step["type"] in ("BertProcessing", "RobertaProcessing"):
            before, after = [step["cls"][1], *before], [*after, step["sep"][1]]
        elif step["type"] == "TemplateProcessing":
            sides = _around_texts(step, "single")
            before, after = sides[0] + before, after + sides[-1]
    return before, after


def separator_id(description: Description) -> int | None:
    """The token that a pair has between its texts, beyond those that end and begin a text."""
    before, after = edge_ids(description)
    for step in description.post_processor:
        if step["type"] == "RobertaProcessing":
            return int(step["sep"][1])
        if step["type"] == "TemplateProcessing":
            between = _around_texts(step, "pair")[1:-1]
            further = between[0][len(after) :] if between else []
            if len(further) == 1 and further != before:
                return further[0]
    return None


def _around_texts(step: Step, key: str) -> list[list[int]]:
    sides: list[list[int]] = [[]]
    for item in step[key]:
        if "Sequence" in item:
            sides.append([])
        else:
            sides[-1] += step["special_tokens"][item["SpecialToken"]["id"]]["ids"]
    return sides


def template(before: Sequence[tuple[str, int]], after: Sequence[tuple[str, int]]) -> Step:
    """A post-processor that puts these tokens, each a piece and its id, around every text."""

    def around(text: str, type_id: int) -> list[Step]:
        first, last = (
            [{"SpecialToken": {"id": piece, "type_id": type_id}} for piece, _ in side]
            for side in (before, after)
        )
        return [*first, {"Sequence": {"id": text, "type_id": type_id}}, *last]

    return {
        "type": "TemplateProcessing",
        "single": around("A", 0),
        "pair": around("A", 0) + around("B", 1),
        "special_tokens": {p: {"id": p, "ids": [index], "tokens": [p]} for p, index in (*before, *after)},
    }
