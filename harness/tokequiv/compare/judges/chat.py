"""Conversations whose ids differ, taken apart by cause.

A fault in the frame that a template writes is known by its edit: what it loses and gains, each time that it
acts. A fault in how a template treats text is known by its trigger, which is taken out of the conversation.
As features of a cause, the two are spelled `a & b => [lost, gained, reordered]` and `a & b`: the conversation
must have `a` and `b`, and `a` is what is taken out.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import astuple
from functools import cached_property
from typing import Any

from tokequiv.compare.judges.answers import RESTORE_CONFIG, lost_config
from tokequiv.compare.judges.chat_answers import Chats, Rendering
from tokequiv.compare.judges.chat_edits import Edit, edit_between, in_words, take_known
from tokequiv.compare.judges.judge import Judge, Known, by_rule, seen
from tokequiv.compare.outcome import Outcome, Symptom, failure_symptom
from tokequiv.compare.structure import digest
from tokequiv.inputs.conversations import basic_conversations, one_text_conversations
from tokequiv.ops import conversation_features as features
from tokequiv.ops.conversation_features import Conversation
from tokequiv.ops.operation import Op

_FAMILY = "template"
_AND, _THEN = " & ", " => "
_ALWAYS = "any conversation"
_MOST_FAULTS = 5
"""Beyond this many, the sums of known edits fit almost any difference, and tell no fault from another."""
_ANOTHER_FRAME = 6
"""A template that both loses and gains this many characters around one message is another template."""


def _doubles(ids: Sequence[int], other: Sequence[int], bos_ids: set[int]) -> bool:
    doubled = len(ids) > 1 and ids[0] == ids[1] and other[:2] != ids[:2]
    return doubled and (ids[0] in bos_ids or other[:1] == ids[:1])


class ChatJudge(Judge):
    _known: Known

    @cached_property
    def chats(self) -> Chats:
        return Chats(self.reference, self.candidate)

    @cached_property
    def _renderings(self) -> dict[str, Rendering]:
        return {}

    def look(self, op: Op, items: Sequence[Any], known: Known) -> list[Outcome]:
        self._known = known
        outcomes = self.chats.outcomes(items)
        self._render(outcomes)
        stripped = {
            at: self._without_triggers(each.input) for at, each in enumerate(outcomes) if each.differs
        }
        rests = dict(zip(stripped, self.chats.outcomes([rest for rest, _ in stripped.values()]), strict=True))
        self._render(rests.values())
        for at, rest in rests.items():
            outcome, met = outcomes[at], stripped[at][1]
            found = self.symptoms(outcome)
            if found and found[-1].family and met and not rest.unanswered:
                # What is left shows other causes; it is a witness only as an input of its own.
                left = self.symptoms(rest) if rest.differs else []
                found = [*self._as_symptoms(met), *left]
                outcome = (
                    rest if any(each.feature not in known and not each.rule for each in left) else outcome
                )
            outcomes[at] = outcome._replace(symptoms=tuple(found))
        return outcomes

    def _render(self, outcomes: Iterable[Outcome]) -> None:
        new = [o for o in outcomes if o.differs and not o.failure and repr(o.input) not in self._renderings]
        self._renderings |= zip((repr(each.input) for each in new), self.chats.renderings(new), strict=True)

    def _as_symptoms(self, names: Iterable[str]) -> list[Symptom]:
        return [seen(self._known[name], name, "") for name in names]

    def _without_triggers(self, conversation: Conversation) -> tuple[Conversation, list[str]]:
        triggers = {name: name.split(_AND) for name in self._known if _THEN not in name}
        met: list[str] = []
        while triggers:  # taking one out may uncover another
            present = set(features.features_of(conversation))
            name = next((name for name, needs in triggers.items() if present.issuperset(needs)), None)
            if name is None:
                break
            conversation = features.without(conversation, triggers.pop(name)[0])
            met.append(name)
        return conversation, met

    def _edits(self) -> Iterator[tuple[str, list[str], Edit]]:
        """Each known edit, after its feature and what it needs."""
        for name in self._known:
            needs, _, spelled = name.partition(_THEN)
            with suppress(ValueError):  # a trigger, or an accept file's edit that is spelled wrongly
                match json.loads(spelled):
                    case [str(lost), str(gained), bool(reordered)]:
                        yield name, needs.split(_AND), Edit(lost, gained, reordered)

    def _known_edits(self, conversation: Conversation) -> dict[str, tuple[Edit, int]]:
        """The known edits, and how often each may act: once a message, or once in the generation prompt."""
        present = {_ALWAYS, *features.features_of(conversation)}
        edits = {}
        for name, needs, edit in self._edits():
            if present.issuperset(needs):
                unit, times = edit.repeated()
                places = 1 if features.GENERATION_PROMPT in needs else len(conversation["messages"])
                edits[name] = unit, times * places
        return edits

    def symptoms(self, outcome: Outcome) -> list[Symptom]:
        """A symptom with a family comes last, and is of a fault that no known edit explains."""
        if name := self.chats.lost_template(outcome.input):
            return [self._lost_symptom(name)]
        if outcome.failure:
            return [failure_symptom(outcome)]
        ours, theirs, encoder, _ = self._renderings[repr(outcome.input)]
        found = []
        if _doubles(theirs, ours, self._bos_ids):
            theirs = theirs[1:]
            found.append(self._bos_symptom("candidate"))
        elif _doubles(ours, theirs, self._bos_ids):
            ours = ours[1:]
            found.append(self._bos_symptom("reference"))
        if ours == theirs:
            return found
        if rules := self.tolerated(outcome._replace(expected=ours, actual=theirs)):
            return [*found, *map(by_rule, rules)]
        texts = self.chats.text_of(ours, encoder), self.chats.text_of(theirs, encoder)
        if texts[0] == texts[1]:
            sentence = (
                "A chat has the same text on both sides, but the candidate does not encode it as a whole."
            )
            return [*found, seen("chat:same-text", "other ids for the same text", sentence, "added-tokens")]
        if self._another_template:
            return [*found, self._another_template]
        if self._many_faults.feature in self._known:
            return [*found, self._many_faults]
        edit, used = take_known(edit_between(*texts), self._known_edits(outcome.input))
        found += self._as_symptoms(sorted(used))
        told = {key for name, key in self._known.items() if _THEN in name or _AND in name}
        if edit.size and len(told) >= _MOST_FAULTS:
            return [*found, self._many_faults]
        return [*found, self._new_symptom(outcome.input, edit, texts)] if edit.size else found

    def _new_symptom(self, conversation: Conversation, edit: Edit, texts: tuple[str, str]) -> Symptom:
        """Its key and sentence are right for a minimal conversation, whose every feature is needed."""
        needs = self._needs(conversation) or (_ALWAYS,)
        kind, feature = features.kind_of(needs[0]), _AND.join(needs)
        key = f"chat:{kind}"
        if features.is_structure(needs[0]):
            feature += _THEN + json.dumps(astuple(edit))
            key = self._key_of_like_edit(edit) or key
        elif kind in features.DETAILS or {features.PLAIN, features.OTHER}.issuperset(
            features.texts_of(conversation)
        ):
            # Any text at all shows it: a known fault of the frame, which drops or repeats what is in it.
            frames = self._known_edits(conversation)
            key = self._known[max(frames, key=lambda name: name.count(_AND))] if frames else key
        name = conversation["template"]
        template = f"template {name!r}" if name else "template"
        when = (
            "In every chat"
            if needs[0] == _ALWAYS or needs[0].startswith(features.TEMPLATE)
            else f"With {needs[0]}"
        )
        return Symptom(
            key,
            "unknown",
            f"{when}, the candidate's {template} ",
            feature,
            family=_FAMILY,
            confidence="suspected",
            ending=lambda: in_words(*texts, edit) + ".",
        )

    def _needs(self, conversation: Conversation) -> tuple[str, ...]:
        """Without a variable that only lets a side be asked, as the date does for a server."""
        present = features.features_of(conversation)
        variables = [each for each in present if each.startswith(features.VARIABLE)]
        outcomes = self.chats.outcomes([features.without(conversation, each) for each in variables])
        idle = {name for name, outcome in zip(variables, outcomes, strict=True) if outcome.unanswered}
        return tuple(each for each in present if each not in idle)

    def _key_of_like_edit(self, edit: Edit) -> str | None:
        """One fault may act in several places, as a renamed role does in a turn and in the prompt."""
        if not (edit.lost + edit.gained).strip():
            return None
        like = (name for name, _, each in self._edits() if each.repeated()[0] == edit.repeated()[0])
        return next((self._known[name] for name in like), None)

    @cached_property
    def _bos_ids(self) -> set[int]:
        sides = (self.reference, self.candidate)
        return {each.serving.special_ids["bos"] for each in sides if "bos" in each.serving.special_ids}

    @cached_property
    def _answers_digest(self) -> str:
        """For a cause too wide to have a trigger: it holds while the fixed conversations keep their ids."""
        outcomes = self.chats.outcomes([*basic_conversations(), *one_text_conversations()])
        return digest([each.actual if isinstance(each.actual, list) else None for each in outcomes])

    @cached_property
    def _many_faults(self) -> Symptom:
        sentence = "The candidate's template differs in further ways, too many to tell apart."
        return seen("chat:many-faults", f"further faults ({self._answers_digest})", sentence, fix=self._fix)

    @cached_property
    def _another_template(self) -> Symptom | None:
        """One cause in place of one for each role."""
        (plainest,) = self.chats.outcomes(basic_conversations()[:1])
        if not plainest.differs or plainest.failure:
            return None
        self._render([plainest])
        ours, theirs, encoder, _ = self._renderings[repr(plainest.input)]
        texts = self.chats.text_of(ours, encoder), self.chats.text_of(theirs, encoder)
        before, _, after = zip(*(text.rpartition("Hi") for text in texts), strict=True)
        edit = edit_between(*texts)
        same_frame = before[0][-_ANOTHER_FRAME:] == before[1][-_ANOTHER_FRAME:] or after[0] == after[1]
        if (
            same_frame
            or max(len(edit.lost), len(edit.gained)) < _ANOTHER_FRAME
            or not edit.lost
            or not edit.gained
        ):
            return None
        sentence = "The candidate has another chat template: it frames even a single message differently."
        return seen(
            "chat:another-template", f"another template ({self._answers_digest})", sentence, fix=self._fix
        )

    @property
    def _fix(self) -> str:
        if self.candidate.side.is_gguf:
            return "Copy it: gguf-new-metadata IN.gguf OUT.gguf --chat-template-config tokenizer_config.json"
        return "Give it the reference's chat template."

    def _lost_symptom(self, name: str) -> Symptom:
        if not self.candidate.templates:
            sentence = "The candidate has no chat template, and the reference has one."
            fix = RESTORE_CONFIG if lost_config(self.reference, self.candidate) else self._fix
            return seen("chat:lost", "no template", sentence, fix=fix)
        sentence = f"The candidate lacks the reference's chat template {name!r}."
        return seen("chat:lost-named", f"no template {name}", sentence, fix=self._fix)

    @staticmethod
    def _bos_symptom(who: str) -> Symptom:
        sentence = f"The {who} begins a chat with BOS twice."
        fix = "Let either the template or the encoder add BOS, not both."
        return seen(f"chat:doubled-bos:{who}", f"the {who} doubles BOS", sentence, "post-processor", fix=fix)
