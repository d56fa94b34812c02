"""How each kind of server is asked to tokenize, and how it is told from the others."""

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from tokequiv.adapters.json_client import JsonClient, RefusedError
from tokequiv.errors import TokequivError
from tokequiv.ops.answers import Unsupported, are_ids

_WORD = "hello"
_CONTINUES = Unsupported("it takes an assistant's last message for the start of its own answer")
_ALWAYS_PROMPTS = Unsupported("it always adds the generation prompt")


class Dialect:
    """A method raises NotImplementedError for an option that the server lacks."""

    name: str
    traits: frozenset[str] = frozenset()
    info_routes: tuple[str, ...]
    """The first of these that answers tells about the server."""
    version_key = "version"

    def __init__(self, client: JsonClient) -> None:
        self.client = client

    def get(self, *routes: str) -> dict[str, Any]:
        """The reply of a route that may be switched off."""
        for route in routes:
            with contextlib.suppress(RefusedError):
                if isinstance(reply := self.client.request(route), dict):
                    return reply
        return {}

    def post(self, route: str, body: Mapping[str, Any], take: Callable[[Any], Any], kind: type = list) -> Any:
        """What `take` finds in the reply: ids, or with `kind` str, a text."""
        model = {"model": self.client.parameters["model"]} if "model" in self.client.parameters else {}
        reply = self.client.request(route, {**model, **body})
        with contextlib.suppress(LookupError, TypeError):
            if isinstance(value := take(reply), kind) and (isinstance(value, str) or are_ids(value)):
                return value
        what = "text" if kind is str else "tokens"
        raise RefusedError(200, f"{route} gave no proper {what}: {self.client.quoted(reply)}")

    @cached_property
    def info(self) -> dict[str, Any]:
        return self.get(*self.info_routes)

    def version(self) -> object:
        return self.info.get(self.version_key)

    def special_texts(self) -> dict[str, str]:
        told = {role: self.info.get(f"{role}_token") for role in ("bos", "eos")}
        return {role: text for role, text in told.items() if text and isinstance(text, str)}

    def is_spoken(self) -> bool:
        return bool(self.tokenize(_WORD, add_special=True))

    def can_leave_specials_unparsed(self) -> bool:
        return False

    def tokenize(self, text: str, add_special: bool = False, parse_special: bool = True) -> Any:
        raise NotImplementedError

    def detokenize(self, ids: Sequence[int], skip_special: bool = False) -> Any:
        raise NotImplementedError(f"{self.name} has no route that decodes")

    def chat(self, request: dict[str, Any]) -> Any:
        raise NotImplementedError(f"{self.name} has no route that tokenizes a chat")

    def _printing(self, field: str, ids: Sequence[int], skip_special: bool) -> Any:
        if skip_special:
            raise NotImplementedError(f"{self.name}'s /detokenize always prints special tokens")
        return self.post("/detokenize", {"tokens": list(ids)}, lambda reply: reply[field], str)


def _tokens(reply: Any) -> Any:
    return reply["tokens"]


def _ids(tokens: Any) -> Any:
    return [token["id"] for token in tokens] if isinstance(tokens, list) else None


def _ends_with_an_answer(request: Mapping[str, Any]) -> bool:
    return any(message["role"] == "assistant" for message in request["messages"][-1:])


def _with_arguments_as_text(request: dict[str, Any]) -> dict[str, Any]:
    """OpenAI's schema has them so. The server parses them again before its template sees them."""
    sent: dict[str, Any] = json.loads(json.dumps(request))
    for message in sent["messages"]:
        for call in message.get("tool_calls", ()):
            call["function"]["arguments"] = json.dumps(call["function"]["arguments"], ensure_ascii=False)
    return sent


class LlamaServer(Dialect):
    name = "llama-server"
    traits = frozenset({"decode-spacing", "extra-ids"})
    info_routes = ("/props",)
    version_key = "build_info"

    def tokenize(self, text: str, add_special: bool = False, parse_special: bool = True) -> Any:
        body = {"content": text, "add_special": add_special, "parse_special": parse_special}
        return self.post("/tokenize", body, _tokens)

    def detokenize(self, ids: Sequence[int], skip_special: bool = False) -> Any:
        return self._printing("content", ids, skip_special)

    def can_leave_specials_unparsed(self) -> bool:
        """Older builds ignore the field without a word."""
        texts = self.special_texts().values()
        return any(self.tokenize(text, parse_special=False) != self.tokenize(text) for text in texts)

    def chat(self, request: dict[str, Any]) -> Any:
        if _ends_with_an_answer(request):
            return _CONTINUES
        prompt = self.post("/apply-template", request, lambda reply: reply["prompt"], str)
        return self.tokenize(prompt, add_special=True)  # as its completion routes do


class Vllm(Dialect):
    name = "vLLM"
    info_routes: tuple[str, ...] = ("/tokenizer_info",)

    def version(self) -> object:
        return self.get("/version").get("version")

    def tokenize(self, text: str, add_special: bool = False, parse_special: bool = True) -> Any:
        return self.post("/tokenize", {"prompt": text, "add_special_tokens": add_special}, _tokens)

    def detokenize(self, ids: Sequence[int], skip_special: bool = False) -> Any:
        return self._printing("prompt", ids, skip_special)

    def chat(self, request: dict[str, Any]) -> Any:
        sent = _with_arguments_as_text(request)
        for message in sent["messages"]:  # vLLM's chat route gives the field its new name; /tokenize does not
            if "reasoning_content" in message:
                message["reasoning"] = message["reasoning_content"]
        return self.post("/tokenize", sent, _tokens)


class Sglang(Vllm):
    """It tokenizes as vLLM does, and shows itself by how it decodes."""

    name = "SGLang"
    info_routes = ("/server_info", "/get_server_info")
    version = Dialect.version

    def is_spoken(self) -> bool:
        return isinstance(self.detokenize(self.tokenize(_WORD)), str)

    def detokenize(self, ids: Sequence[int], skip_special: bool = False) -> Any:
        body = {"tokens": list(ids), "skip_special_tokens": skip_special}
        return self.post("/detokenize", body, lambda reply: reply["text"], str)

    @cached_property
    def _takes_messages(self) -> bool:
        """An older one misses the prompt."""
        try:
            super().chat({"messages": [{"role": "user", "content": _WORD}]})
        except RefusedError as error:
            return not ("prompt" in str(error) and "required" in str(error))
        return True

    def chat(self, request: dict[str, Any]) -> Any:
        if not self._takes_messages:
            raise NotImplementedError("this SGLang's /tokenize takes no messages")
        if not request["add_generation_prompt"]:
            return _ALWAYS_PROMPTS
        return _CONTINUES if _ends_with_an_answer(request) else super().chat(request)


class Tei(Dialect):
    name = "text-embeddings-inference"
    info_routes = ("/info",)

    def is_spoken(self) -> bool:
        if not super().is_spoken():
            return False
        (tokens,) = self.client.request("/tokenize", {"inputs": _WORD})
        if any((token.get("stop") or 0) > len(_WORD) for token in tokens):
            raise TokequivError(
                f"{self.client.url}: this {self.name} puts a default prompt before every text. "
                "Start it without --default-prompt and --default-prompt-name."
            )
        return True

    def tokenize(self, text: str, add_special: bool = False, parse_special: bool = True) -> Any:
        if not text:
            return Unsupported("it refuses an empty text")
        body = {"inputs": text, "add_special_tokens": add_special}
        return self.post("/tokenize", body, lambda reply: _ids(reply[0]))

    def detokenize(self, ids: Sequence[int], skip_special: bool = False) -> Any:
        if not ids:
            return Unsupported("it refuses an empty list of ids")
        body = {"ids": list(ids), "skip_special_tokens": skip_special}
        return self.post("/decode", body, lambda reply: reply[0] if isinstance(reply, list) else None, str)


class Tgi(Dialect):
    name = "text-generation-inference"
    info_routes = ("/info",)

    def tokenize(self, text: str, add_special: bool = False, parse_special: bool = True) -> Any:
        if not add_special:
            raise NotImplementedError(f"{self.name}'s /tokenize always adds special tokens")
        return self.post("/tokenize", {"inputs": text}, _ids)

    def chat(self, request: dict[str, Any]) -> Any:
        if not request["add_generation_prompt"]:
            return _ALWAYS_PROMPTS
        plain = (
            each.keys() == {"role", "content"} and isinstance(each["content"], str)
            for each in request["messages"]
        )
        if request.keys() != {"messages", "add_generation_prompt"} or not all(plain):
            return Unsupported("it rewrites a chat with tools or parts, and takes no template variables")
        if _ends_with_an_answer(request):
            return _CONTINUES
        body = {"model": "tgi", "messages": request["messages"]}  # any other name is taken for an adapter's
        return self.post("/chat_tokenize", body, lambda reply: _ids(reply["tokenize_response"]))


_DIALECTS = (LlamaServer, Sglang, Vllm, Tei, Tgi)


def detect(client: JsonClient) -> Dialect:
    """The first dialect in which a word has tokens."""
    with contextlib.suppress(RefusedError, LookupError, TypeError):
        if "model" not in client.parameters:
            client.choose(str(client.request("/v1/models")["data"][0]["id"]))
    reasons = []
    for kind in _DIALECTS:
        try:
            if (dialect := kind(client)).is_spoken():
                return dialect
        except RefusedError as error:
            reasons.append(str(error))
    if "version" in Dialect(client).get("/api/version"):
        raise TokequivError(
            f"{client.url}: Ollama cannot tokenize on request. Audit the model's GGUF instead: "
            "`ollama show --modelfile NAME` gives its path after FROM."
        )
    raise TokequivError(
        f"{client.url}: its /tokenize answers as none of {', '.join(kind.name for kind in _DIALECTS)} "
        f"({next(iter(reasons), 'it gave no tokens')}). "
        "Give the server's base URL, with ?model=NAME if it serves several."
    )
