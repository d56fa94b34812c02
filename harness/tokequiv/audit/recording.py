"""Asks one engine for the answers that golden vectors store."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, product
from typing import Any

from tokequiv import __version__
from tokequiv.audit.options import AuditOptions
from tokequiv.compare.judges.pair import stores_layout
from tokequiv.compare.side import Side
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Serving
from tokequiv.formats.files import sha256_of
from tokequiv.formats.vectors import LLAMA_CPP_OPTIONS, SEPARATOR, Row, Section, Vectors, size_of
from tokequiv.inputs.conversations import basic_conversations
from tokequiv.inputs.corpora import shipped, user_corpus
from tokequiv.inputs.plan import Plan
from tokequiv.inputs.recorded import Group, other_groups, text_groups, unmerged_tokens
from tokequiv.ops.answers import Failure, NoAnswer, is_fatal
from tokequiv.ops.chat import Chat, ChatText
from tokequiv.ops.decode import Decode
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op
from tokequiv.ops.table import OPERATIONS

_BYTES_A_KILOBYTE = {"quick": 150, "default": 1000, "full": 10_000}
"""How each profile scales a group's share."""
_BATCH = 400
_WHOLE = 1e9
_log = logging.getLogger("tokequiv")


class Recorder:
    def __init__(self, side: Side, options: AuditOptions) -> None:
        self._side = side
        self._options = options
        self._plan = Plan(side.description, options.profile, options.seed)
        self._unmerged = unmerged_tokens(side.description)
        self.deaths: list[str] = []
        """A sentence for each group that a crash or a hang cut short."""

    def record(self) -> Vectors:
        side, options = self._side, self._options
        groups = chain(self._text_groups(), other_groups(self._plan, self._ids_of, self._chat_texts()))
        stated = (group for group in groups if group.op != "pair" or stores_layout(side))
        sections = [section for group in stated for section in self._sections(group)]
        path = side.source.path if side.source.path and side.source.path.is_file() else None
        origin = {
            "engine": side.runner.name or side.source.engine,
            "version": side.runner.version,
            "file": path and path.name,
            "sha256": path and sha256_of(path),
            "profile": options.profile,
            "seed": options.seed,
            "tokequiv": __version__,
        }
        self._require_an_encoding(sections)
        return Vectors(sections, origin, side.traits, self._serving(), side.description, self._unmerged)

    def record_for_llama_cpp(self) -> Vectors:
        op = Encode.with_options(LLAMA_CPP_OPTIONS)
        rows = [row for group in self._text_groups() for row in self._rows(group, [op])[op]]
        # A text that holds the separator, or runs into it, would be read back as two.
        kept = {text: ids for text, ids in rows if isinstance(ids, list) and SEPARATOR.strip() not in text}
        sections = [Section("encode", LLAMA_CPP_OPTIONS, list(kept.items()))]
        self._require_an_encoding(sections)
        return Vectors(sections)

    def _require_an_encoding(self, sections: Iterable[Section]) -> None:
        if not any(isinstance(ids, list) for each in sections if each.op == "encode" for _, ids in each.rows):
            reasons = "; ".join(
                dict.fromkeys([*(each.why for each in self._side.lacking.values()), *self.deaths[:1]])
            )
            raise TokequivError(
                f"{self._side.source.spec}: it encoded no text ({reasons or 'it refused each'}), so nothing "
                "was recorded. Try it with `tokequiv show`."
            )

    def _text_groups(self) -> Iterator[Group]:
        yield from text_groups(self._plan, self._unmerged)
        by_language = defaultdict(list)
        for entry in chain(shipped("prose"), *map(user_corpus, self._options.corpus)):
            by_language[entry.language or "other"].append(entry.text)
        for language, texts in by_language.items():
            yield Group("ordinary text", "encode", texts, _WHOLE, language=language)

    def _ids_of(self, texts: list[str]) -> list[tuple[int, ...]]:
        return [tuple(ids) for ids in self._side.ask(Encode(), texts) if isinstance(ids, list)]

    def _chat_texts(self) -> list[str]:
        side = self._side
        if side.literal:
            texts = side.ask(ChatText(), basic_conversations())
        else:
            answers = side.ask(Chat(), basic_conversations())
            texts = side.ask(Decode(), [tuple(ids) for ids in answers if isinstance(ids, list)])
        return [text for text in texts if isinstance(text, str)]

    def _serving(self) -> Serving | None:
        try:
            return self._side.serving()
        except NotImplementedError:
            return None

    def _sections(self, group: Group) -> Iterator[Section]:
        plain = OPERATIONS[group.op]()
        flips = product(*(((), (option,)) for option in group.varied))
        ops = [plain.flipped(*chain(*flipped)) for flipped in flips]
        for op, rows in self._rows(group, ops).items():
            section = Section(group.op, op.options, rows, group.about, group.language)
            returning = self._returning(rows) if op == Encode() else set()
            for round_trip in (True, False):
                if part := [row for at, row in enumerate(rows) if (at in returning) == round_trip]:
                    yield replace(section, rows=part, round_trip=round_trip)

    def _returning(self, rows: Sequence[Row]) -> set[int]:
        """The places of the rows whose ids decode to their text: these test decoding at no cost in bytes."""
        encoded = [at for at, (_, ids) in enumerate(rows) if isinstance(ids, list)]
        texts = self._side.ask(Decode(), [tuple(rows[at][1]) for at in encoded])
        return {at for at, text in zip(encoded, texts, strict=True) if text == rows[at][0]}

    def _rows(self, group: Group, ops: Sequence[Op]) -> dict[Op, list[Row]]:
        """A random choice of the group's inputs that fits its share, in their order."""
        if not group.language:
            _log.info("%s: %s", group.op, group.about)
        inputs = list(group.inputs if group.op == "chat" else dict.fromkeys(group.inputs))
        order = list(range(len(inputs)))
        self._plan.random(f"record {group.op} {group.about}").shuffle(order)
        room = group.kilobytes * _BYTES_A_KILOBYTE[self._options.profile]
        kept: dict[int, dict[Op, Row]] = {}
        for start in range(0, len(order), _BATCH):
            # Shortest first, so that an input that kills the engine costs the fewest others.
            batch = sorted(order[start : start + _BATCH], key=lambda at: len(inputs[at]))
            columns = [self._side.ask(op, [inputs[at] for at in batch]) for op in ops]
            answers = dict(zip(batch, zip(*columns, strict=True), strict=True))
            full = False
            for at in order[start : start + _BATCH]:
                rows = _stored(inputs[at], zip(ops, answers[at], strict=True))
                if (size := sum(map(size_of, rows.values()))) <= room:
                    kept[at], room = rows, room - size
                full |= size > room
            if death := next(filter(is_fatal, chain(*columns)), None):
                what = f"{group.op}: {group.about}"
                self.deaths.append(f'Not all of "{what}" is recorded ({death.kind}: {death.message}).')
            if full or death:
                break
        ordered = [kept[at] for at in sorted(kept)]
        return {op: [rows[op] for rows in ordered if op in rows] for op in ops}


def _stored(item: Any, answers: Iterable[tuple[Op, Any]]) -> dict[Op, Row]:
    return {
        op: (item, {"error": answer.message} if isinstance(answer, Failure) else answer)
        for op, answer in answers
        if not isinstance(answer, NoAnswer) and not is_fatal(answer)
    }
