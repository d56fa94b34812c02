"""Servers that CI cannot run, on a real tokenizer. Each validates a request as its schema does."""

import json
import threading
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jinja2
import jsonschema

from bench.plain import Plain

TEXT, FLAG, IDS = {"type": "string"}, {"type": "boolean"}, {"type": "array", "items": {"type": "integer"}}


def validate(body, schema):
    jsonschema.Draft202012Validator(schema).validate(body)


def fields(*required, **properties):
    return {"type": "object", "required": list(required), "properties": properties}


CALL = fields("id", "type", "function", function=fields("name", "arguments", name=TEXT, arguments=TEXT))
MESSAGES = {"type": "array", "items": fields("role", role=TEXT, tool_calls={"type": "array", "items": CALL})}
PLAIN_MESSAGES = {"type": "array", "minItems": 1, "items": fields("role", "content", role=TEXT)}


class StandIn:
    gets = property(lambda self: {})

    def __init__(self, path, template="", model="org/model"):
        self.tokenizer, self.template, self.model = Plain.from_file(str(path)), template, model

    def encode(self, text, add_special):
        return self.tokenizer.encode(text, add_special, True)

    def chat_ids(self, body, prompt):
        for call in (call for message in body["messages"] for call in message.get("tool_calls", ())):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        text = jinja2.Template(self.template).render(
            messages=body["messages"],
            add_generation_prompt=prompt,
            strftime_now=datetime.now().strftime,
            **body.get("chat_template_kwargs", {}),
        )
        return self.encode(text, False)


class Vllm(StandIn):
    gets = property(lambda self: {"/v1/models": {"data": [{"id": self.model}]}, "/version": {"version": "1"}})

    def tokenize(self, body):
        if "messages" in body:
            validate(body, fields(messages=MESSAGES))
            for message in body["messages"]:
                message["reasoning_content"] = message.get("reasoning")
            return {"tokens": self.chat_ids(body, self.prompts(body))}
        validate(body, fields("prompt", prompt=TEXT, add_special_tokens=FLAG))
        return {"tokens": self.encode(body["prompt"], body.get("add_special_tokens", True))}

    def prompts(self, body):
        return body.get("add_generation_prompt", True)

    def detokenize(self, body):
        validate(body, fields("tokens", tokens=IDS))
        return {"prompt": self.tokenizer.decode(body["tokens"], False)}


class Sglang(Vllm):
    gets = property(
        lambda self: {"/v1/models": {"data": [{"id": "m"}]}, "/get_server_info": {"version": "1"}}
    )

    def prompts(self, body):
        return True

    def detokenize(self, body):
        validate(body, fields("tokens", tokens=IDS, skip_special_tokens=FLAG))
        return {"text": self.tokenizer.decode(body["tokens"], body.get("skip_special_tokens", True))}


class Tei(StandIn):
    gets = property(lambda self: {"/info": {"version": "1"}})
    default_prompt = ""

    def tokenize(self, body):
        validate(body, fields("inputs", inputs=TEXT | {"minLength": 1}, add_special_tokens=FLAG))
        text = self.default_prompt + body["inputs"]
        return [
            [
                {"id": each, "stop": len(text)}
                for each in self.encode(text, body.get("add_special_tokens", True))
            ]
        ]

    def decode(self, body):
        validate(body, fields("ids", ids=IDS | {"minItems": 1}, skip_special_tokens=FLAG))
        return [self.tokenizer.decode(body["ids"], body.get("skip_special_tokens", True))]


class Tgi(StandIn):
    gets = property(lambda self: {"/v1/models": {"data": [{"id": self.model}]}, "/info": {"version": "1"}})

    def tokenize(self, body):
        validate(body, fields("inputs", inputs=TEXT))
        return [{"id": each} for each in self.encode(body["inputs"], True)]

    def chat_tokenize(self, body):
        validate(body, fields("messages", messages=PLAIN_MESSAGES, model={"const": "tgi"}))
        return {"tokenize_response": [{"id": each} for each in self.chat_ids(body, True)]}


class Ollama(StandIn):
    gets = property(lambda self: {"/v1/models": {"data": [{"id": "m"}]}, "/api/version": {"version": "1"}})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        reply = self.server.stand_in.gets.get(self.path.partition("?")[0])
        self._reply(200 if reply else 404, reply)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        route = getattr(self.server.stand_in, self.path.partition("?")[0].lstrip("/"), None)
        try:
            self._reply(*((200, route(body)) if route else (404, None)))
        except jsonschema.ValidationError as error:
            self._reply(422, {"error": error.message})

    def _reply(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextmanager
def serving(stand_in):
    """Yields the source string."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.stand_in = stand_in
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"server:http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
