"""Both sides' ids for a conversation, and what is left of their difference once encoding is set aside."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property
from typing import NamedTuple

from tokequiv.adapters.chat_template import ChatRenderer
from tokequiv.compare.judges.answers import Answers, lost_config
from tokequiv.compare.outcome import Outcome
from tokequiv.formats.description import Description
from tokequiv.formats.side_files import ROLES
from tokequiv.formats.surface import surfaces
from tokequiv.ops.answers import Failure
from tokequiv.ops.chat import Chat, ChatText
from tokequiv.ops.conversation_features import Conversation


class Rendering(NamedTuple):
    """The two sides' renderings in the ids of one engine, so that only the templates can make them differ."""

    expected: list[int]
    actual: list[int]
    encoder: Answers
    text: str | None = None
    """What one side rendered, where that is known."""


def refuse_hostile(templates: Mapping[str, str], origin: str, conversations: Sequence[Conversation]) -> None:
    """Raises TokequivError, before an engine without our limits gets to run the templates."""
    tokens = {f"{role}_token": role for role in ROLES}
    with closing(ChatRenderer(templates, tokens, origin)) as renderer:
        renderer.render([{**each, "template": name} for name in templates for each in conversations])


class Chats:
    def __init__(self, reference: Answers, candidate: Answers) -> None:
        self.reference = reference
        self.candidate = candidate

    def lost_template(self, conversation: Conversation) -> str | None:
        """The name of the reference's template for it, if the candidate is known to lack it."""
        ours, theirs = self.reference.templates, self.candidate.templates
        theirs = {} if lost_config(self.reference, self.candidate) else theirs
        usual = "tool_use" if conversation["tools"] is not None and "tool_use" in (ours or ()) else "default"
        name: str = conversation["template"] or usual
        if theirs is None or name in theirs or not (name in ours if ours is not None else not theirs):
            return None
        return name

    def outcomes(self, conversations: Sequence[Conversation]) -> list[Outcome]:
        expected = self.reference.ask(Chat(), conversations)
        lost = list(map(self.lost_template, conversations))
        kept = [each for each, name in zip(conversations, lost, strict=True) if not name]
        given = iter(self.candidate.ask(Chat(), kept))
        actual = [
            Failure("error", f"it has no chat template named {name}") if name else next(given)
            for name in lost
        ]
        return [Outcome(Chat(), *row) for row in zip(conversations, expected, actual, strict=True)]

    def renderings(self, outcomes: Sequence[Outcome]) -> list[Rendering]:
        """The rendering behind each outcome in which both sides gave ids."""
        found = [Rendering(each.expected, each.actual, self.reference) for each in outcomes]
        for writer, encoder in ((self.reference, self.candidate), (self.candidate, self.reference)):
            open_places = [at for at, each in enumerate(found) if each.text is None]
            texts = self._texts(writer, [outcomes[at] for at in open_places])
            known = [(at, text) for at, text in zip(open_places, texts, strict=True) if text is not None]
            self.candidate.encoded([text for _, text in known])  # so that a fault of encoding is booked
            for (at, text), ids in zip(known, encoder.encoded([text for _, text in known]), strict=True):
                if ids is not None and writer is self.reference:
                    found[at] = Rendering(ids, outcomes[at].actual, encoder, text)
                elif ids is not None:
                    found[at] = Rendering(outcomes[at].expected, ids, encoder, text)
        return [
            each._replace(expected=self._same_roles(each.expected), actual=self._same_roles(each.actual))
            for each in found
        ]

    def _texts(self, writer: Answers, outcomes: Sequence[Outcome]) -> list[str | None]:
        """The text behind each answer: by the writer's word, else one that it encodes to those ids."""
        if writer.side.literal:
            texts = writer.ask(ChatText(), [each.input for each in outcomes])
            return [text if isinstance(text, str) else None for text in texts]
        id_lists = [each.expected if writer is self.reference else each.actual for each in outcomes]
        decoded = [text or "" for text in writer.decoded(id_lists)]
        unprefixed = [re.sub(r"(?<=[>\]]) ", "", text) for text in decoded]  # a prefix space after a special
        guesses = [*decoded, *unprefixed]
        proven = {tuple(ids or ()): text for text, ids in zip(guesses, writer.encoded(guesses), strict=True)}
        return [proven.get(tuple(ids)) for ids in id_lists]

    @cached_property
    def _roles(self) -> dict[int, int]:
        ours, theirs = self.reference.serving.special_ids, self.candidate.serving.special_ids
        return {theirs[role]: ours[role] for role in ("bos", "eos") if role in ours and role in theirs}

    def _same_roles(self, ids: list[int]) -> list[int]:
        """A template that writes `eos_token` is not at fault for another EOS, which the stop check finds."""
        return [self._roles.get(index, index) for index in ids]

    def text_of(self, ids: Sequence[int], encoder: Answers) -> str:
        description = encoder.side.description or self.reference.side.description
        if description is None:
            return encoder.decoded([ids])[0] or " ".join(map(str, ids))
        table = surfaces(description)
        pieces = [table[index] if 0 <= index < len(table) else b"<%d>" % index for index in ids]
        if _prefixes_after_specials(encoder, description):
            for at in range(len(ids)):
                if not at or ids[at - 1] in description.special_ids:
                    pieces[at] = pieces[at].removeprefix(b" ")
        return b"".join(pieces).decode(errors="backslashreplace")


def _prefixes_after_specials(encoder: Answers, description: Description) -> bool:
    """Whether it puts a space of its own before the text that follows a special token."""
    special = next((token.content for token in description.added if token.special), "")
    table, ids = surfaces(description), encoder.encoded([special + "a"])[0] or ()
    return any(table[index].startswith(b" ") for index in ids if 0 <= index < len(table))
