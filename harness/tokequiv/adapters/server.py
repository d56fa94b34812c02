"""`server`: the routes by which a running inference server tokenizes."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from tokequiv.adapters.base import Engine, EngineDiedError, EngineSettings, Source
from tokequiv.adapters.json_client import JsonClient, RefusedError
from tokequiv.adapters.server_chats import READS_THE_CLOCK, WANTS_A_DATE, depend_on_the_clock, request_for
from tokequiv.adapters.server_dialects import LlamaServer, Tgi, Vllm, detect
from tokequiv.adapters.table import describe_reference
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Serving
from tokequiv.ops.answers import AFTER_A_DEATH, Failure, Unsupported
from tokequiv.ops.conversation_features import Conversation

_TOO_LONG = ("maximum context length", "must have less than")
_HARMONY = (
    "vLLM serves gpt-oss through Harmony, but its /tokenize uses the chat template. "
    "So the chats compared here are not the prompts that the model is served."
)


class ServerEngine(Engine):
    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        self._client = client = JsonClient(source.location)
        self._fatal: tuple[Any, Failure] | None = None
        try:
            self._routes = routes = detect(client)
            self.version = client.quoted(routes.version() or "")
            self._can_leave_unparsed = routes.can_leave_specials_unparsed()
        except (EngineDiedError, RefusedError) as error:
            raise TokequivError(f"{client.url}: {error}. Check the scheme, the port and its log.") from None
        self.name, self.traits = routes.name, routes.traits
        if not isinstance(routes, Tgi):  # it takes no variables
            self.wants = frozenset({WANTS_A_DATE})
        if type(routes) is Vllm and "gpt-oss" in client.parameters.get("model", "").lower():
            self.notes = (_HARMONY,)

    def _each(self, ask: Callable[[Any], Any], inputs: Sequence[Any]) -> list[Any]:
        return [self._one(ask, item) for item in inputs]

    def _one(self, ask: Callable[[Any], Any], item: Any) -> Any:
        try:
            return ask(item)
        except RefusedError as error:
            if error.status in (404, 405, 501):
                raise NotImplementedError(f"the server lacks the route ({error})") from None
            too_long = error.status == 413 or any(words in str(error) for words in _TOO_LONG)
            return (
                Unsupported("the server limits the length of an input")
                if too_long
                else Failure("error", str(error))
            )
        except EngineDiedError as error:
            self._fatal = item, Failure("crash", str(error))
            return self._fatal[1]
        except TokequivError:
            if self._fatal is None:
                raise
            # We cannot start it again. Its crash stays a finding, and nothing more is checked.
            return self._fatal[1] if item == self._fatal[0] else AFTER_A_DEATH

    def encode(self, texts: Sequence[str], *, add_special: bool, parse_special: bool) -> list[Any]:
        if not (parse_special or self._can_leave_unparsed):
            raise NotImplementedError(f"this {self.name}'s /tokenize always parses special tokens")
        ask = partial(self._routes.tokenize, add_special=add_special, parse_special=parse_special)
        return self._each(ask, texts)

    def encode_bytes(self, inputs: Sequence[bytes], **options: bool) -> list[Any]:
        raise NotImplementedError("a server is sent only Unicode, since it could not be started again")

    def decode(self, ids: Sequence[Sequence[int]], *, skip_special: bool) -> list[Any]:
        return self._each(partial(self._routes.detokenize, skip_special=skip_special), ids)

    @cached_property
    def _templates(self) -> Mapping[str, str]:
        """Its own where it shows it. Most servers do not, and then it is taken to be the reference's."""
        if isinstance(shown := self._routes.info.get("chat_template"), str) and shown:
            return {"default": shown}
        reference = describe_reference(self.settings)
        return (reference and reference.serving.chat_templates) or {}

    def chat(self, conversations: Sequence[Conversation]) -> list[Any]:
        timed = depend_on_the_clock(
            self._templates, conversations, self._client.url, sets_dates=isinstance(self._routes, LlamaServer)
        )
        requests = (
            READS_THE_CLOCK if t else request_for(c) for c, t in zip(conversations, timed, strict=True)
        )
        return [
            each if isinstance(each, Unsupported) else self._one(self._routes.chat, each) for each in requests
        ]

    def serving(self) -> Serving:
        texts = self._routes.special_texts()
        if not texts:
            raise NotImplementedError(
                f"{self.name} does not tell its special tokens at {self._routes.info_routes[0]}"
            )
        answers = dict(zip(texts, self._each(self._routes.tokenize, list(texts.values())), strict=True))
        # No server tells all the ids that it stops on, nor which templates it could choose from.
        return Serving(
            {role: ids[0] for role, ids in answers.items() if isinstance(ids, list) and len(ids) == 1}
        )

    def close(self) -> None:
        self._client.close()
