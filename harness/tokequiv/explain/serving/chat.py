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

from tokequiv.adapters.base import Conversation
from tokequiv.compare.question import Outcome, Question
from tokequiv.compare.structure import digest
from tokequiv.compare.tolerance import is_tie
from tokequiv.explain.gguf_fixes import is_gguf
from tokequiv.explain.serving import chat_features as features
from tokequiv.explain.serving.answers import Answers
from tokequiv.explain.serving.chat_answers import Chats, Rendering
from tokequiv.explain.serving.chat_edits import Edit, edit_between, in_words, take_known
from tokequiv.explain.serving.judge import Judge, Seen, Sign, failure_sign
from tokequiv.inputs.conversations import basic_conversations, one_text_conversations

_FAMILY = "template"
_AND, _THEN = " & ", " => "
_ALWAYS = "any conversation"
_MOST_FAULTS = 5
_ANOTHER_FRAME = 6
"""A template that both loses and gains this many characters around one message is another template."""


def _doubles(ids: Sequence[int], other: Sequence[int], bos_ids: set[int]) -> bool:
    doubled = len(ids) > 1 and ids[0] == ids[1] and other[:2] != ids[:2]
    return doubled and (ids[0] in bos_ids or other[:1] == ids[:1])


class ChatJudge(Judge):
    def __init__(self, reference: Answers, candidate: Answers) -> None:
        super().__init__(reference, candidate)
        self.chats = Chats(reference, candidate)
        self.encoded_differently: dict[str, None] = {}
        """Rendered texts on which the two part for the way they encode alone."""
        self._renderings: dict[str, Rendering] = {}

    def simpler(self, item: Conversation) -> Iterable[Conversation]:
        return features.simpler_conversations(item)

    def look(self, question: Question, items: Sequence[Any]) -> list[Seen | None]:
        outcomes = self.chats.outcomes(items)
        self._render(outcomes)
        stripped = {
            at: self._without_triggers(each.input) for at, each in enumerate(outcomes) if each.differs
        }
        rests = dict(zip(stripped, self.chats.outcomes([rest for rest, _ in stripped.values()]), strict=True))
        self._render(rests.values())
        seen: list[Seen | None] = []
        for at, outcome in enumerate(outcomes):
            signs = self._signs(outcome) if outcome.differs else []
            if signs and signs[-1].family and stripped[at][1]:
                # What is left shows other causes; it is a witness only as an input of its own.
                left = self._signs(rests[at]) if rests[at].differs else []
                signs = [*self._known(stripped[at][1]), *left]
                outcome = rests[at] if any(sign.feature not in self.causes for sign in left) else outcome
            seen.append(Seen(outcome, tuple(signs)) if self.answered(outcome) else None)
        return seen

    def _render(self, outcomes: Iterable[Outcome]) -> None:
        new = [o for o in outcomes if o.differs and not o.failure and repr(o.input) not in self._renderings]
        self._renderings |= zip((repr(each.input) for each in new), self.chats.renderings(new), strict=True)

    def _known(self, names: Iterable[str]) -> list[Sign]:
        return [Sign(self.causes[name].key, name, self.causes[name].sentence) for name in names]

    def _without_triggers(self, conversation: Conversation) -> tuple[Conversation, list[str]]:
        triggers = {name: name.split(_AND) for name in self.causes if _THEN not in name}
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
        for name in self.causes:
            needs, _, spelled = name.partition(_THEN)
            with suppress(ValueError):  # a trigger, or an accept file's edit that is spelled wrongly
                match json.loads(spelled):
                    case [str(lost), str(gained), bool(reordered)]:
                        yield name, needs.split(_AND), Edit(lost, gained, reordered)

    def _known_edits(self, conversation: Conversation) -> dict[str, tuple[Edit, int]]:
        """With how often each may act: once for each message, or once in the generation prompt."""
        present = {_ALWAYS, *features.features_of(conversation)}
        edits = {}
        for name, needs, edit in self._edits():
            if present.issuperset(needs):
                unit, times = edit.repeated()
                places = 1 if features.GENERATION_PROMPT in needs else len(conversation["messages"])
                edits[name] = unit, times * places
        return edits

    def _signs(self, outcome: Outcome) -> list[Sign]:
        """A sign with a family comes last, and is of a fault that no known edit explains."""
        if name := self.chats.lost_template(outcome.input):
            return [self._lost_sign(name)]
        if outcome.failure:
            return [failure_sign(outcome)]
        ours, theirs, encoder, text = self._renderings[repr(outcome.input)]
        signs = []
        if _doubles(theirs, ours, self._bos_ids):
            theirs = theirs[1:]
            signs.append(self._bos_sign("candidate"))
        elif _doubles(ours, theirs, self._bos_ids):
            ours = ours[1:]
            signs.append(self._bos_sign("reference"))
        if ours == theirs or ((description := self.pair.description) and is_tie(description, ours, theirs)):
            self.encoded_differently |= {text: None} if text and not signs else {}
            return signs
        texts = self.chats.text_of(ours, encoder), self.chats.text_of(theirs, encoder)
        if texts[0] == texts[1]:
            sentence = (
                "A chat has the same text on both sides, but the candidate does not encode it as a whole."
            )
            return [*signs, Sign("chat:same-text", "other ids for the same text", sentence, "added-tokens")]
        if self._another_template:
            return [*signs, self._another_template]
        if self._many_faults.feature in self.causes:
            return [*signs, self._many_faults]
        edit, used = take_known(edit_between(*texts), self._known_edits(outcome.input))
        signs += self._known(sorted(used))
        told = {cause for name, cause in self.causes.items() if _THEN in name or _AND in name}
        if edit.size and len(told) >= _MOST_FAULTS:
            return [*signs, self._many_faults]
        return [*signs, self._new_sign(outcome.input, edit, texts)] if edit.size else signs

    def _new_sign(self, conversation: Conversation, edit: Edit, texts: tuple[str, str]) -> Sign:
        """Right for a minimal conversation, whose every feature is needed."""
        needs = features.features_of(conversation) or (_ALWAYS,)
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
            key = self.causes[max(frames, key=lambda name: name.count(_AND))].key if frames else key
        name = conversation["template"]
        template = f"template {name!r}" if name else "template"
        when = "In every chat" if needs[0] == _ALWAYS or needs[0].startswith("the ") else f"With {needs[0]}"
        return Sign(
            key,
            feature,
            f"{when}, the candidate's {template} ",
            family=_FAMILY,
            confidence="suspected",
            ending=lambda: in_words(*texts, edit) + ".",
        )

    def _key_of_like_edit(self, edit: Edit) -> str | None:
        """One fault may act in several places, as a renamed role does in a turn and in the prompt."""
        if not (edit.lost + edit.gained).strip():
            return None
        like = (name for name, _, each in self._edits() if each.repeated()[0] == edit.repeated()[0])
        return next((self.causes[name].key for name in like), None)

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
    def _many_faults(self) -> Sign:
        sentence = "The candidate's template differs in further ways, too many to tell apart."
        return Sign("chat:many-faults", f"further faults ({self._answers_digest})", sentence, fix=self._fix)

    @cached_property
    def _another_template(self) -> Sign | None:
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
        return Sign(
            "chat:another-template", f"another template ({self._answers_digest})", sentence, fix=self._fix
        )

    @property
    def _fix(self) -> str:
        if is_gguf(self.candidate.side):
            return "Copy it: gguf-new-metadata IN.gguf OUT.gguf --chat-template-config tokenizer_config.json"
        return "Give it the reference's chat template."

    def _lost_sign(self, name: str) -> Sign:
        if not self.candidate.templates:
            sentence = "The candidate has no chat template, and the reference has one."
            return Sign("chat:lost", "no template", sentence, fix=self._fix)
        sentence = f"The candidate lacks the reference's chat template {name!r}."
        return Sign("chat:lost-named", f"no template {name}", sentence, fix=self._fix)

    @staticmethod
    def _bos_sign(who: str) -> Sign:
        sentence = f"The {who} begins a chat with BOS twice."
        fix = "Let either the template or the encoder add BOS, not both."
        return Sign(f"chat:doubled-bos:{who}", f"the {who} doubles BOS", sentence, "post-processor", fix=fix)
