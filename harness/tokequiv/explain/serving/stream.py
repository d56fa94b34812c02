"""An incremental decoder's chunks, against the same engine's decode of all the ids at once."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from os.path import commonprefix
from typing import Any, NamedTuple

from tokequiv.adapters.base import Failure
from tokequiv.adapters.runner import NoAnswer
from tokequiv.compare.question import Outcome, Question, decoding, question_for
from tokequiv.compare.tolerance import tolerated_by
from tokequiv.explain.serving.answers import Answers
from tokequiv.explain.serving.judge import Judge, Seen, Sign, failure_sign
from tokequiv.inputs.serving import Stream

_BROKEN = "\ufffd"
_STAGE = "decoder"
_MIXED_TEXT = "Hello world, 你好 🦊 𠮷\n and so on"
_AFTER_THE_PROMPT = "after the prompt"
_INSIDE_A_CHARACTER = "after a prompt that ends inside a character"
_TOKEN_BY_TOKEN = Sign(
    "stream:token-by-token",
    "token by token",
    "The stream decodes each token alone, so its chunks do not join to the whole decode.",
    _STAGE,
    fix="Decode the new id together with those before it, and hold back a character that is not yet whole.",
)


class _Whole(NamedTuple):
    """The decode of a prompt and its continuation."""

    text: str
    starts: range
    """Where the stream may begin: the prompt's last id may hold whole characters and a part of the next."""

    @property
    def tail(self) -> str:
        return self.text[self.starts[0] :]

    def is_joined_by(self, streamed: str) -> bool:
        return any(self.text[start:] == streamed for start in self.starts)


def _wholes(answers: Answers, question: Question, items: Sequence[Stream]) -> list[_Whole | None]:
    """None where the engine does not decode the ids, or they are not valid text."""
    texts = answers.decoded([prompt + ids for prompt, ids in items], **question.options)
    wholes: list[_Whole | None] = [None] * len(items)
    latest: dict[int, int] = {}
    unplaced = {at: text for at, text in enumerate(texts) if text is not None and _BROKEN not in text}
    held_back = 0
    while unplaced:
        heads = answers.decoded([items[at][0][: -held_back or None] for at in unplaced], **question.options)
        for (at, text), head in zip(list(unplaced.items()), heads, strict=True):
            if head is not None and _BROKEN in head:
                latest[at] = max(latest.get(at, 0), len(commonprefix([head, text])))  # noqa: RUF071
                continue
            del unplaced[at]
            if head is not None and text.startswith(head):
                wholes[at] = _Whole(text, range(len(head), max(len(head), latest.get(at, 0)) + 1))
        held_back += 1
    return wholes


def _unspaced(text: str) -> str:
    return text.replace(" ", "")


def _is_within(part: str, text: str) -> bool:
    remaining = iter(text)
    return all(char in remaining for char in part)


class StreamJudge(Judge):
    def look(self, question: Question, items: Sequence[Any]) -> list[Seen | None]:
        seen = self._seen(self.candidate, self.reference, question, items)
        faulty = [item for item, each in zip(items, seen, strict=True) if each and each.signs]
        on_reference = iter(self._seen(self.reference, self.candidate, question, faulty))
        for at, each in enumerate(seen):
            if each and each.signs:
                shared = {sign.feature for sign in other.signs} if (other := next(on_reference)) else set()
                signs = [sign for sign in each.signs if sign.feature not in shared]
                if signs and not signs[0].rule and not each.outcome.failure and self._token_by_token:
                    signs = [_TOKEN_BY_TOKEN]
                seen[at] = each._replace(signs=tuple(signs))
        return seen

    def faults_of_reference(self, question: Question, items: Sequence[Stream]) -> dict[str, str]:
        """By key, a sentence on each fault of the reference's own streamer."""
        reasons = dict(self.reasons)
        seen = [each for each in self._seen(self.reference, self.candidate, question, items) if each]
        self.reasons = reasons
        longest_first = sorted(seen, key=lambda each: -sum(map(len, each.outcome.input)))
        return {
            sign.key: f"Its own streamer is at fault, as on {each.outcome.witness}: {sign.sentence}"
            for each in longest_first
            for sign in each.signs
            if not sign.rule
        }

    def simpler(self, item: Stream) -> Iterable[Stream]:
        prompt, ids = item
        trials: list[Stream] = [((), ids), ((), prompt + ids)] if prompt else []
        trials += [(shorter, ids) for shorter in _shorter(prompt)]
        trials += [(prompt, shorter) for shorter in _shorter(ids)]
        return sorted(dict.fromkeys(trials), key=lambda each: len(each[0]) + len(each[1]))

    def _seen(
        self, own: Answers, other: Answers, question: Question, items: Sequence[Stream]
    ) -> list[Seen | None]:
        """Ids that the engine does not decode are not streamed: it may die of them."""
        ours, theirs = _wholes(own, question, items), _wholes(other, question, items)
        others = other.decoded([prompt + ids for prompt, ids in items], **question.options)
        valid = [at for at, whole in enumerate(ours) if whole and _BROKEN not in (others[at] or "")]
        seen: list[Seen | None] = [None] * len(items)
        for at, chunks in zip(valid, own.ask(question, [items[at] for at in valid]), strict=True):
            whole = ours[at]
            assert whole
            streamed = chunks if isinstance(chunks, Failure | NoAnswer) else "".join(chunks)
            outcome = Outcome(question, items[at], whole.tail, streamed)
            if isinstance(streamed, NoAnswer):
                if own is self.candidate:
                    self.answered(outcome)
            elif isinstance(streamed, Failure):
                seen[at] = Seen(outcome, (failure_sign(outcome),))
            else:
                seen[at] = Seen(outcome, tuple(self._signs(own, outcome, whole, theirs[at])))
        return _naming_lost_prompts(own, question, seen)

    def _signs(self, own: Answers, outcome: Outcome, whole: _Whole, other: _Whole | None) -> Iterator[Sign]:
        streamed, (prompt, ids) = outcome.actual, outcome.input
        # A stream that gives the other side's text is right: the decode is at fault, and has its finding.
        if whole.is_joined_by(streamed) or (other and other.is_joined_by(streamed)):
            return
        if "decode-spacing" in own.side.traits:
            for each in filter(None, (whole, other)):
                joined = each.text[: each.starts[-1]] + streamed
                if tolerated_by(self.pair, Outcome(decoding(), prompt + ids, each.text, joined)):
                    yield Sign("decode-spacing", "decode-spacing", "", rule="decode-spacing")
                    return
        if _BROKEN in streamed:
            in_prompt = bool(prompt) and _BROKEN not in streamed.lstrip(_BROKEN)
            where = _INSIDE_A_CHARACTER if in_prompt else "within a text"
            yield _sign("broken-character", "gives a replacement character", where)
        elif _unspaced(streamed) != _unspaced(whole.tail):
            yield _changed_text(whole.tail, streamed, after_prompt=bool(prompt))
        elif other is None or other.tail == whole.tail or not self._spaced_like(streamed, whole, other):
            yield from dict.fromkeys(self._spacing_signs(whole, streamed, after_prompt=bool(prompt)))

    @staticmethod
    def _spaced_like(streamed: str, whole: _Whole, other: _Whole) -> bool:
        """The decodes differ, and each gap of the stream is as in one of them, or they cannot be aligned."""
        if _unspaced(other.tail) != _unspaced(whole.tail):
            return True
        gaps = zip(_gaps(streamed), _gaps(whole.tail), _gaps(other.tail), strict=True)
        return all(got[0] in (ours[0], theirs[0]) for got, ours, theirs in gaps)

    def _spacing_signs(self, whole: _Whole, streamed: str, *, after_prompt: bool) -> Iterator[Sign]:
        for wanted, got in zip(_gaps(whole.tail), _gaps(streamed), strict=True):
            if wanted[0] == got[0]:
                continue
            before, after = whole.tail[: wanted.start()], whole.tail[wanted.end() :]
            if not before:
                where = _AFTER_THE_PROMPT if after_prompt else "at the start"
            elif before.endswith("\n"):
                where = "after a newline"
            elif before.endswith(self._specials) or after.startswith(self._specials):
                where = "beside a special token"
            else:
                where = "between tokens" if after else "at the end"
            verb = "loses" if len(got[0]) < len(wanted[0]) else "gains"
            yield _sign(f"{verb}-space", f"{verb} a space", where)

    @cached_property
    def _specials(self) -> tuple[str, ...]:
        added = description.added if (description := self.pair.description) else ()
        return tuple(token.content for token in added if token.special and token.content)

    @cached_property
    def _token_by_token(self) -> bool:
        ids = tuple(self.reference.encoded([_MIXED_TEXT])[0] or ())
        whole, *alone = self.candidate.decoded([ids, *((index,) for index in ids)])
        if whole is None or None in alone:
            return False
        (chunks,) = self.candidate.ask(question_for("stream", {}), [((), ids)])
        return isinstance(chunks, list) and whole != "".join(chunks) == "".join(filter(None, alone))


def _naming_lost_prompts(own: Answers, question: Question, seen: list[Seen | None]) -> list[Seen | None]:
    """What goes wrong right after the prompt has one cause, if the stream is the same without the prompt."""

    def is_early(sign: Sign) -> bool:
        return sign.feature.endswith((_AFTER_THE_PROMPT, _INSIDE_A_CHARACTER))

    def renamed(sign: Sign) -> Sign:
        sentence = f"The streamer does not see the prompt, so the stream {sign.feature}."
        fix = "Decode the generated ids together with the end of the prompt."
        return replace(sign, key="stream:lost-prompt", sentence=sentence, fix=fix) if is_early(sign) else sign

    early = {at: each for at, each in enumerate(seen) if each and any(map(is_early, each.signs))}
    alone = own.ask(question, [((), each.outcome.input[1]) for each in early.values()])
    for (at, each), chunks in zip(early.items(), alone, strict=True):
        if isinstance(chunks, list) and "".join(chunks) == each.outcome.actual:
            seen[at] = each._replace(signs=tuple(map(renamed, each.signs)))
    return seen


def _gaps(text: str) -> list[re.Match[str]]:
    """The run of spaces, empty or not, before each other character and at the end."""
    return list(re.finditer("(?<! ) *(?! )", text))


def _shorter(ids: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Four sizes at the least, since a character can take that many ids."""
    halves = {len(ids) >> shift for shift in range(1, 8)}
    for size in sorted(size for size in halves | {1, 2, 3, 4} if 0 < size < len(ids)):
        yield from (ids[:size], ids[-size:], ids[size:], ids[:-size])
        if len(ids) <= 12:
            yield from (ids[:start] + ids[start + size :] for start in range(1, len(ids) - size))


def _sign(key: str, what: str, where: str) -> Sign:
    sentence = f"The stream {what} {where}, so its chunks do not join to its own whole decode."
    return Sign(f"stream:{key}", f"{what} {where}", sentence, _STAGE)


def _changed_text(wanted: str, streamed: str, *, after_prompt: bool) -> Sign:
    wanted, streamed = _unspaced(wanted), _unspaced(streamed)
    verb = "loses" if _is_within(streamed, wanted) else "gains" if _is_within(wanted, streamed) else "changes"
    shorter, longer = sorted((wanted, streamed), key=len)
    where = "within a text"
    if after_prompt and longer.endswith(shorter):
        where = _AFTER_THE_PROMPT
    elif longer.startswith(shorter):
        where = "at the end"
    return _sign(f"{verb}-text", f"{verb} text", where)
