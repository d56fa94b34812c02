"""`server`: the tokenize and detokenize routes of a running llama-server or vLLM."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from tokequiv.adapters.base import Engine, EngineDiedError, EngineSettings, Source
from tokequiv.adapters.json_client import JsonClient, RefusedError
from tokequiv.errors import TokequivError
from tokequiv.formats.description import Serving
from tokequiv.ops.answers import AFTER_A_DEATH, Failure, Unsupported
from tokequiv.ops.conversation_features import REASONING_KEYS, USUAL_FIELDS, USUAL_ROLES, Conversation


class _Routes:
    """What the two servers have in common."""

    name: str
    traits: frozenset[str] = frozenset()
    text_field: str
    info_route: str

    def __init__(self, client: JsonClient, model: str | None) -> None:
        self.client = client
        self._model = {"model": model} if model else {}

    def get(self, route: str) -> dict[str, Any]:
        """The reply of a route that may be switched off."""
        with contextlib.suppress(RefusedError):
            return self.client.request(route)
        return {}

    def post(self, route: str, field: str, body: dict[str, Any]) -> Any:
        reply = self.client.request(route, self._model | body)
        value = reply.get(field)
        if field == "tokens":
            well_formed = isinstance(value, list) and all(type(token) is int for token in value)
        else:
            well_formed = isinstance(value, str)
        if not well_formed:
            raise RefusedError(200, f'{route} gave no proper "{field}": {self.client.quoted(reply)}')
        return value

    @cached_property
    def info(self) -> dict[str, Any]:
        return self.get(self.info_route)

    def special_texts(self) -> dict[str, str]:
        told = {role: self.info.get(f"{role}_token") for role in ("bos", "eos")}
        return {role: text for role, text in told.items() if text and isinstance(text, str)}

    def detokenize(self, ids: Sequence[int]) -> Any:
        return self.post("/detokenize", self.text_field, {"tokens": list(ids)})

    def tokenize(self, text: str, add_special: bool = False, parse_special: bool = True) -> Any:
        raise NotImplementedError

    def can_leave_specials_unparsed(self) -> bool:
        return False

    def chat(self, request: dict[str, Any]) -> Any:
        raise NotImplementedError

    def version(self) -> object:
        raise NotImplementedError


class _LlamaServer(_Routes):
    name = "llama-server"
    traits = frozenset({"decode-spacing", "extra-ids"})
    text_field = "content"
    info_route = "/props"

    def tokenize(self, text: str, add_special: bool = False, parse_special: bool = True) -> Any:
        body = {"content": text, "add_special": add_special, "parse_special": parse_special}
        return self.post("/tokenize", "tokens", body)

    def can_leave_specials_unparsed(self) -> bool:
        """Older builds ignore the field without a word."""
        texts = self.special_texts().values()
        return any(self.tokenize(text, parse_special=False) != self.tokenize(text) for text in texts)

    def chat(self, request: dict[str, Any]) -> Any:
        if request["messages"] and request["messages"][-1]["role"] == "assistant":
            return Unsupported("it takes an assistant's last message for the start of its own answer")
        # Its completion routes tokenize the rendered prompt with these options.
        return self.tokenize(self.post("/apply-template", "prompt", request), add_special=True)

    def version(self) -> object:
        return self.info.get("build_info")


class _Vllm(_Routes):
    name = "vLLM"
    text_field = "prompt"
    info_route = "/tokenizer_info"

    def tokenize(self, text: str, add_special: bool = False, parse_special: bool = True) -> Any:
        return self.post("/tokenize", "tokens", {"prompt": text, "add_special_tokens": add_special})

    def chat(self, request: dict[str, Any]) -> Any:
        return self.post("/tokenize", "tokens", request)

    def version(self) -> object:
        return self.get("/version").get("version")


def _names_a_function(tool_or_call: Mapping[str, Any], *needed: str) -> bool:
    function = tool_or_call.get("function", {})
    return tool_or_call.get("type") == "function" and function.keys() >= {"name", *needed}


def _is_in_the_api(message: Mapping[str, Any]) -> bool:
    """A server checks a message, and drops what it does not know, before its template sees it."""
    content = message.get("content")
    return (
        message["role"] in USUAL_ROLES
        and message.keys() <= {*USUAL_FIELDS, *REASONING_KEYS[:2]}
        and (isinstance(content, str) or (isinstance(content, list) and all(map(_is_text, content))))
        and all(_names_a_function(call, "arguments") for call in message.get("tool_calls", ()))
    )


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and part.keys() == {"type", "text"} and part["type"] == "text"


def _detect(client: JsonClient) -> _Routes:
    """The first dialect in which a word has tokens; llama-server answers vLLM's request with none."""
    model = client.parameters.get("model")
    if model is None:
        with contextlib.suppress(RefusedError, LookupError, TypeError):
            model = client.request("/v1/models")["data"][0]["id"]
    reason = "it gave no tokens"
    for dialect in (_LlamaServer, _Vllm):
        routes = dialect(client, model)
        try:
            if routes.tokenize("hello"):
                return routes
        except RefusedError as error:
            reason = str(error)
    raise TokequivError(
        f"{client.url}: its /tokenize answers neither as llama-server's nor as vLLM's does ({reason}). "
        "Give the server's base URL, with ?model=NAME if it serves several."
    )


class ServerEngine(Engine):
    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        self._client = client = JsonClient(source.location)
        self._fatal: tuple[Any, Failure] | None = None
        try:
            self._routes = routes = _detect(client)
            self.version = client.quoted(routes.version() or "")
            self._can_leave_unparsed = routes.can_leave_specials_unparsed()
        except (EngineDiedError, RefusedError) as error:
            raise TokequivError(f"{client.url}: {error}. Check the scheme, the port and its log.") from None
        self.name, self.traits = routes.name, routes.traits

    def _each(self, ask: Callable[[Any], Any], inputs: Sequence[Any]) -> list[Any]:
        return [self._one(ask, item) for item in inputs]

    def _one(self, ask: Callable[[Any], Any], item: Any) -> Any:
        try:
            return ask(item)
        except RefusedError as error:
            if error.status in (404, 405, 501):
                raise NotImplementedError(f"the server lacks the route ({error})") from None
            too_long = error.status == 413 or "maximum context length" in str(error)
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
        if skip_special:
            raise NotImplementedError(f"{self.name}'s /detokenize always prints special tokens")
        return self._each(self._routes.detokenize, ids)

    def chat(self, conversations: Sequence[Conversation]) -> list[Any]:
        if "strftime_now" in str(self._routes.info.get("chat_template")):
            raise NotImplementedError("its template reads the server's clock, which cannot be set")
        return self._each(self._chat, conversations)

    def _chat(self, conversation: Conversation) -> Any:
        if conversation.get("template") not in (None, "default"):
            return Unsupported("a request cannot name a template")
        if not all(map(_is_in_the_api, conversation["messages"])) or not all(
            map(_names_a_function, conversation.get("tools") or ())
        ):
            return Unsupported(
                "some conversations are outside of what its API takes without a model for media"
            )
        request = {key: conversation[key] for key in ("messages", "add_generation_prompt")}
        if variables := conversation.get("variables"):
            request["chat_template_kwargs"] = variables
        return self._routes.chat(request | ({"tools": tools} if (tools := conversation.get("tools")) else {}))

    def serving(self) -> Serving:
        texts = self._routes.special_texts()
        if not texts:
            raise NotImplementedError(
                f"{self.name} does not tell its special tokens at {self._routes.info_route}"
            )
        answers = dict(zip(texts, self._each(self._routes.tokenize, list(texts.values())), strict=True))
        # Neither server tells all the ids that it stops on, nor which templates it could choose from.
        return Serving(
            {role: ids[0] for role, ids in answers.items() if isinstance(ids, list) and len(ids) == 1}
        )

    def close(self) -> None:
        self._client.close()
