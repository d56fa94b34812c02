"""An incremental decoder's chunks, against the same engine's decode of all the ids at once."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from os.path import commonprefix
from typing import Any, NamedTuple

from tokequiv.compare.judges.answers import Answers
from tokequiv.compare.judges.judge import Judge, Known, by_rule, seen
from tokequiv.compare.outcome import FAILS, Outcome, Symptom
from tokequiv.ops.answers import Failure, Ids, NoAnswer, Unsupported
from tokequiv.ops.decode import Decode
from tokequiv.ops.operation import Op
from tokequiv.ops.stream import PromptAndIds, Stream

_BROKEN = "\ufffd"
_STAGE = "decoder"
_NO_TEXT = Unsupported("ids that a side does not decode to valid text were not streamed")
_MIXED_TEXT = "Hello world, 你好 🦊 𠮷\n and so on"
_AFTER_THE_PROMPT = "after the prompt"
_INSIDE_A_CHARACTER = "after a prompt that ends inside a character"
_TOKEN_BY_TOKEN = seen(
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


def _wholes(answers: Answers, op: Op, items: Sequence[PromptAndIds]) -> list[_Whole | None]:
    """The whole decode of each input; None where the engine gives none, or it is not valid text."""
    texts = answers.decoded([prompt + ids for prompt, ids in items], **op.options)
    wholes: list[_Whole | None] = [None] * len(items)
    latest: dict[int, int] = {}
    unplaced = {at: text for at, text in enumerate(texts) if text is not None and _BROKEN not in text}
    held_back = 0
    while unplaced:
        heads = answers.decoded([items[at][0][: -held_back or None] for at in unplaced], **op.options)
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
    def look(self, op: Op, items: Sequence[Any], known: Known) -> list[Outcome]:
        """A candidate is not blamed for a fault that the reference's streamer shares."""
        outcomes = self._streamed(self.candidate, self.reference, op, items)
        faulty = [at for at, each in enumerate(outcomes) if each.symptoms]
        on_reference = self._streamed(self.reference, self.candidate, op, [items[at] for at in faulty])
        for at, other in zip(faulty, on_reference, strict=True):
            shared = {each.feature for each in other.symptoms or ()}
            own = [each for each in outcomes[at].symptoms or () if each.feature not in shared]
            if own and not own[0].rule and not outcomes[at].failure and self._token_by_token:
                own = [_TOKEN_BY_TOKEN]
            expected = other.actual if outcomes[at].failure and not own else outcomes[at].expected
            outcomes[at] = outcomes[at]._replace(expected=expected, symptoms=tuple(own))
        return outcomes

    def faults_of_reference(self, op: Op, items: Sequence[PromptAndIds]) -> dict[str, str]:
        """By key, a sentence on each fault of the reference's own streamer."""
        outcomes = self._streamed(self.reference, self.reference, op, items)
        return {
            symptom.key: "Its own streamer is at fault, and a candidate that does the same is not blamed. "
            f"{symptom.sentence} It shows on {json.dumps(each.witness)}."
            for each in sorted(outcomes, key=lambda each: -len(op.tokens_in(each.input)))
            for symptom in each.symptoms or ()
            if not symptom.rule
        }

    def _streamed(self, own: Answers, other: Answers, op: Op, items: Sequence[PromptAndIds]) -> list[Outcome]:
        """Ids that the engine does not decode are not streamed: it may die of them."""
        if own.side.cannot(op):
            return [Outcome(op, item, "", own.side.lacking[op]) for item in items]
        ours, theirs = _wholes(own, op, items), _wholes(other, op, items)
        others = other.decoded([prompt + ids for prompt, ids in items], **op.options)
        valid = [at for at, whole in enumerate(ours) if whole and _BROKEN not in (others[at] or "")]
        no_text = own.side.lacking.get(Decode.with_options(op.options), _NO_TEXT)
        outcomes = [Outcome(op, item, "", no_text) for item in items]
        for at, chunks in zip(valid, own.ask(op, [items[at] for at in valid]), strict=True):
            whole = ours[at]
            assert whole
            streamed = chunks if isinstance(chunks, Failure | NoAnswer) else "".join(chunks)
            outcomes[at] = self.judged(
                Outcome(op, items[at], whole.tail, streamed),
                partial(self._symptoms, own, whole, theirs[at]),
            )
        stray = [at for at, item in enumerate(items) if not (ours[at] or item[0]) and others[at] is not None]
        for at, outcome in zip(
            stray, self._with_stray_bytes(own, op, [items[at] for at in stray]), strict=True
        ):
            outcomes[at] = outcome or outcomes[at]
        return _naming_lost_prompts(own, op, outcomes)

    def _with_stray_bytes(self, own: Answers, op: Op, items: Sequence[PromptAndIds]) -> list[Outcome | None]:
        """Engines mark broken bytes in their own ways, but the stream must go on with the next words."""
        texts = dict(zip(items, own.decoded([ids for _, ids in items], **op.options), strict=True))
        # Where the last id is a part of what is broken, a streamer may be waiting for the rest.
        ending = {item: text for item, text in texts.items() if text and " " in text.rpartition(_BROKEN)[2]}
        if own is not self.reference:
            answers = zip(list(ending), self.reference.ask(op, list(ending)), strict=True)
            ending = {item: ending[item] for item, answer in answers if self._is_owed(answer)}
        outcomes = {}
        for (item, whole), chunks in zip(ending.items(), own.ask(op, list(ending)), strict=True):
            streamed = chunks if isinstance(chunks, Failure | NoAnswer) else "".join(chunks)
            outcome = Outcome(op, item, whole, streamed)
            if isinstance(streamed, Failure):
                verb = FAILS[streamed.kind]
            elif isinstance(streamed, str) and not self._same_but_for_broken_bytes(item[1], whole, streamed):
                verb = "changes"
            else:
                outcomes[item] = outcome._replace(symptoms=())
                continue
            what = "changes the text around" if verb == "changes" else f"{verb} on"
            sentence = (
                f"The streamer {what} a byte that is not UTF-8, although the engine decodes the same ids."
            )
            symptom = seen(f"stream:stray-byte:{verb}", f"{verb} at a stray byte", sentence, _STAGE)
            outcomes[item] = outcome._replace(symptoms=(symptom,))
        return [outcomes.get(item) for item in items]

    def _is_owed(self, of_reference: Any) -> bool:
        """To share the reference's failure is no fault. And no file can mend the streamer of `tokenizers`."""
        lacks_one = isinstance(of_reference, Unsupported)
        return isinstance(of_reference, list) or (lacks_one and not self.pair.candidate.literal)

    def _same_but_for_broken_bytes(self, ids: Ids, whole: str, streamed: str) -> bool:
        """Spaces are left to the streams of valid text."""
        ours, theirs = (_unspaced(each).replace(_BROKEN, "") for each in (whole, streamed))
        return ours == theirs or bool(self.tolerated(Outcome(Decode(), ids, ours + _BROKEN, theirs)))

    def _symptoms(
        self, own: Answers, whole: _Whole, other: _Whole | None, outcome: Outcome
    ) -> Iterator[Symptom]:
        streamed, (prompt, ids) = outcome.actual, outcome.input
        # A stream that gives the other side's text is right: the decode is at fault, and has its finding.
        if whole.is_joined_by(streamed) or (other and other.is_joined_by(streamed)):
            return
        if "decode-spacing" in own.side.traits:
            for each in filter(None, (whole, other)):
                joined = each.text[: each.starts[-1]] + streamed
                if "decode-spacing" in self.tolerated(Outcome(Decode(), prompt + ids, each.text, joined)):
                    yield by_rule("decode-spacing")
                    return
        if _BROKEN in streamed:
            in_prompt = bool(prompt) and _BROKEN not in streamed.lstrip(_BROKEN)
            where = _INSIDE_A_CHARACTER if in_prompt else "within a text"
            yield _symptom("broken-character", "gives a replacement character", where)
        elif _unspaced(streamed) != _unspaced(whole.tail):
            yield _changed_text(whole.tail, streamed, after_prompt=bool(prompt))
        elif other is None or other.tail == whole.tail or not self._spaced_like(streamed, whole, other):
            yield from dict.fromkeys(self._spacing_symptoms(whole, streamed, after_prompt=bool(prompt)))

    @staticmethod
    def _spaced_like(streamed: str, whole: _Whole, other: _Whole) -> bool:
        """The decodes differ, and each gap of the stream is as in one of them, or they cannot be aligned."""
        if _unspaced(other.tail) != _unspaced(whole.tail):
            return True
        gaps = zip(_gaps(streamed), _gaps(whole.tail), _gaps(other.tail), strict=True)
        return all(got[0] in (ours[0], theirs[0]) for got, ours, theirs in gaps)

    def _spacing_symptoms(self, whole: _Whole, streamed: str, *, after_prompt: bool) -> Iterator[Symptom]:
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
            yield _symptom(f"{verb}-space", f"{verb} a space", where)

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
        (chunks,) = self.candidate.ask(Stream(), [((), ids)])
        return isinstance(chunks, list) and whole != "".join(chunks) == "".join(filter(None, alone))


def _naming_lost_prompts(own: Answers, op: Op, outcomes: list[Outcome]) -> list[Outcome]:
    """What goes wrong right after the prompt has one cause, if the stream is the same without the prompt."""

    def is_early(symptom: Symptom) -> bool:
        return symptom.feature.endswith((_AFTER_THE_PROMPT, _INSIDE_A_CHARACTER))

    def renamed(each: Symptom) -> Symptom:
        sentence = f"The streamer does not see the prompt, so the stream {each.feature}."
        fix = "Decode the generated ids together with the end of the prompt."
        return replace(each, key="stream:lost-prompt", sentence=sentence, fix=fix) if is_early(each) else each

    early = {at: each for at, each in enumerate(outcomes) if any(map(is_early, each.symptoms or ()))}
    alone = own.ask(op, [((), each.input[1]) for each in early.values()])
    for (at, each), chunks in zip(early.items(), alone, strict=True):
        if isinstance(chunks, list) and "".join(chunks) == each.actual:
            outcomes[at] = each._replace(symptoms=tuple(map(renamed, each.symptoms or ())))
    return outcomes


def _gaps(text: str) -> list[re.Match[str]]:
    """The run of spaces, empty or not, before each other character and at the end."""
    return list(re.finditer("(?<! ) *(?! )", text))


def _symptom(key: str, what: str, where: str) -> Symptom:
    sentence = f"The stream {what} {where}, so its chunks do not join to its own whole decode."
    return seen(f"stream:{key}", f"{what} {where}", sentence, _STAGE)


def _changed_text(wanted: str, streamed: str, *, after_prompt: bool) -> Symptom:
    wanted, streamed = _unspaced(wanted), _unspaced(streamed)
    verb = "loses" if _is_within(streamed, wanted) else "gains" if _is_within(wanted, streamed) else "changes"
    shorter, longer = sorted((wanted, streamed), key=len)
    where = "within a text"
    if after_prompt and longer.endswith(shorter):
        where = _AFTER_THE_PROMPT
    elif longer.startswith(shorter):
        where = "at the end"
    return _symptom(f"{verb}-text", f"{verb} text", where)
