"""A conversation to the ids that the model would see."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tokequiv.ops.conversation_features import Conversation, features_of, simpler_conversations, with_texts
from tokequiv.ops.encode import GivesIds
from tokequiv.ops.operation import IdsOf, Operation

_DEFAULTS = {"messages": None, "tools": None, "add_generation_prompt": False, "template": None}


@dataclass(frozen=True)
class Chat(GivesIds[Conversation]):
    name = "chat"
    witness_keys = ("conversation",)
    request_key = "conversations"
    plainest = _DEFAULTS | {"messages": [{"role": "user", "content": "Hi"}]}

    def from_witness(self, witness: Mapping[str, Any]) -> Conversation:
        try:
            conversation: Conversation = _DEFAULTS | witness["conversation"]
            features_of(conversation)
            dict.keys(conversation.get("variables", {}))
        except (TypeError, KeyError, AttributeError):
            raise ValueError(
                '"conversation" must be like {"messages": [{"role": "user", "content": "Hi"}]}'
            ) from None
        return conversation

    def simpler(self, item: Conversation) -> Iterable[Conversation]:
        return simpler_conversations(item)

    def placed(self, item: Conversation, parts: Sequence[str], ids_of: IdsOf) -> Conversation:
        return with_texts(item, lambda text: text and text.join(parts))

    def of_text(self, text: str, ids_of: IdsOf) -> Conversation:
        return {**with_texts(self.plainest, lambda _: text), "add_generation_prompt": True}


@dataclass(frozen=True)
class ChatText(Operation[Conversation, str]):
    """A conversation before it is encoded. It is never compared, and only tells what a template wrote."""

    name = "chat_text"
    plainest = Chat.plainest
