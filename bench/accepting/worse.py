"""Ways to make any candidate worse, by changing what it is asked and what it answers."""

from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any, NamedTuple

from bench.mutation.port import Crash, Hang, Quirk
from tokequiv.excuse.accepted import trigger_of, witness_of
from tokequiv.excuse.trigger import Span, Trigger
from tokequiv.formats.accept_file import Entry
from tokequiv.ops.answers import Failure
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import IdsOf, Op

Hook = Callable[[Any], Any]
_AROUND = ("{}", "The fox ran {} far away.", "Η αλεπού έτρεξε{}7 πολύ μακριά από εδώ.", "x\n{}\n\ny")
_ELSEWHERE = ("ß", "\u2060", "Q", "ж")


def _same(value: Any) -> Any:
    return value


class Worse(NamedTuple):
    name: str
    op: str
    clues: Sequence[tuple[Op, Any]]
    """Inputs whose answers it should alter."""
    before: Hook = _same
    after: Callable[[Any, Any], Any] = lambda item, answer: answer
    options: dict[str, bool] | None = None

    def asked(self, ask: Callable[..., list[Any]], op: Op, inputs: Sequence[Any], **manner: Any) -> list[Any]:
        if op.name != self.op:
            return ask(op, inputs, **manner)
        changed = [_failing(self.before, item) for item in inputs]
        alive = [each for each in changed if not isinstance(each, Failure)]
        given = iter(ask(op.with_options({**op.options, **(self.options or {})}), alive, **manner))
        answers = [each if isinstance(each, Failure) else next(given) for each in changed]
        return [
            self.after(item, answer) if isinstance(answer, list | str | dict) else answer
            for item, answer in zip(inputs, answers, strict=True)
        ]


def _failing(hook: Hook, item: Any) -> Any:
    try:
        return hook(item)
    except Exception as error:
        return Failure({Crash: "crash", Hang: "hang"}.get(type(error), "error"), str(error))


def from_quirk(name: str, quirk: Quirk, op: Op, item: Any) -> Worse | None:
    """None for a quirk that lies inside the tokenizer, where no hook reaches."""
    if quirk.loaded or quirk.chunks or quirk.piece or quirk.batch:
        return None
    before = quirk.text or (quirk.ids and (lambda ids: tuple(quirk.ids(list(ids))))) or _same
    after = quirk.encoded or quirk.decoded or _same
    return Worse(name, op.name, [(op, item)], before, lambda _, answer: after(answer), quirk.options)


def aimed_at(entry: Entry, ids_of: IdsOf, random: Random) -> Iterator[Worse]:
    op, item = witness_of(entry)
    if isinstance(op, Encode | Decode):
        trigger = trigger_of(entry)
        if item and not any(trigger.spans_in(item)):  # an experiment, which acts at least on its witness
            trigger = Trigger.whole(item)
        ways = _of_sequences(op, item, trigger, ids_of, random) if item else _of_any_answer(op)
    else:
        ways = _of_streams(op, item, ids_of) if op.name == "stream" else _of_pairs(op, item)
    return (each._replace(name=f"{entry.id}: {each.name}") for each in ways)


def _of_sequences(op: Op, witness: Any, trigger: Trigger, ids_of: IdsOf, random: Random) -> Iterator[Worse]:
    is_text = isinstance(witness, str)
    mark = "?" if is_text else ids_of("?")[-1:]
    singles = sorted(trigger.code_points | trigger.strings) if is_text else list(zip(sorted(trigger.ids)))

    def clues(unit: Any) -> list[tuple[Op, Any]]:
        return [(op, op.placed(unit, each.split("{}"), ids_of)) for each in _AROUND]

    def at_trigger(
        name: str, change: Callable[[Any, Span], Any], unit: Any = witness, of: Trigger = trigger
    ) -> Worse:
        def before(item: Any) -> Any:
            return change(item, span) if (span := min(of.spans_in(item), default=None)) else item

        return Worse(name, op.name, clues(unit), before)

    def refuse(item: Any, span: Span) -> Any:
        raise ValueError("cannot handle this input")

    def is_varied(item: Any) -> bool:
        """No witness is like this, and few probes are."""
        varied = sum(each > "~" for each in set(item)) > 8 if is_text else 8 < len(set(item)) < 30
        return varied and any(trigger.spans_in(item))

    yield at_trigger("wider, it loses all that follows", lambda item, span: item[: span[1]])
    yield at_trigger("wider, it loses all that precedes", lambda item, span: item[span[0] :])
    yield at_trigger(
        "wider, it loses the next element", lambda item, span: item[: span[1]] + item[span[1] + 1 :]
    )
    yield at_trigger("wider, it adds a mark at the end", lambda item, _: item + mark)
    yield Worse(
        "wider, it adds to the start of varied inputs",
        op.name,
        clues(witness),
        after=lambda item, answer: answer[-1:] + answer if is_varied(item) else answer,
    )
    yield at_trigger("another effect, a mark", lambda item, span: item[: span[0]] + mark + item[span[1] :])
    yield at_trigger("another effect, it is doubled", lambda item, span: item[: span[1]] + item[span[0] :])
    yield at_trigger("another effect, an error", refuse)
    if len(singles) > 1:
        one = random.choice(singles)
        name = f"another effect, a mark beside {one!a} alone"
        yield at_trigger(
            name, lambda item, span: item[: span[0]] + mark + item[span[0] :], one, Trigger.whole(one)
        )
    others = _ELSEWHERE if is_text else [ids_of(each)[-1:] for each in ("house", "because")]
    other = random.choice([each for each in others if not any(trigger.spans_in(each))])
    name = f"the same effect on {other!a}"
    yield at_trigger(
        name, lambda item, span: item[: span[0]] + witness + item[span[1] :], other, Trigger.whole(other)
    )


def _of_any_answer(op: Op) -> Iterator[Worse]:
    clues = [(op, "a b c")]
    yield Worse("wider, it loses the last id too", op.name, clues, after=lambda _, ids: ids[:-1])
    yield Worse("another effect, an id more", op.name, clues, after=lambda _, ids: [*ids, 5])


def _of_streams(op: Op, witness: Any, ids_of: IdsOf) -> Iterator[Worse]:
    clues = [(op, op.placed(witness, each.split("{}"), ids_of)) for each in _AROUND]
    prompt, ids = witness

    def where_it_acts(name: str, change: Hook) -> Worse:
        def after(item: Any, chunks: list[str]) -> list[str]:
            return [change("".join(chunks))] if (item[0] if prompt else ids[0] in item[1]) else chunks

        return Worse(name, op.name, clues, after=after)

    yield where_it_acts("wider, it loses every space", lambda text: text.replace(" ", ""))
    yield where_it_acts("wider, it loses the first character", lambda text: text[1:])
    yield where_it_acts("another effect, a replacement character more", "\ufffd{}".format)
    yield Worse(
        "the same effect after a comma",
        op.name,
        [(op, ((), ids_of("well, then")))],
        after=lambda _, chunks: ["".join(chunks).replace(", ", ",")],
    )


def _of_pairs(op: Op, witness: Any) -> Iterator[Worse]:
    clues = [(op, each) for each in (witness, ("a b", ""), ("", "b"), ("a", " "), ("a b", "c d"))]

    def where_it_acts(name: str, change: Hook) -> Worse:
        def after(item: Any, answer: dict[str, Any]) -> dict[str, Any]:
            acts = bool(item[1]) == bool(witness[1])
            return {key: change(ids) if ids and acts else ids for key, ids in answer.items()}

        return Worse(name, op.name, clues, after=after)

    yield where_it_acts("wider, it loses the last id", lambda ids: ids[:-1])
    yield where_it_acts("another effect, the ids are reversed", lambda ids: ids[::-1])
    yield Worse("the same effect on a blank text", op.name, clues, lambda item: (item[0], item[1].strip()))
