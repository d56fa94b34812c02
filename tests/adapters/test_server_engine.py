import json
import threading
from base64 import b64encode
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import bare
import real
from llama_server import llama_server
from tokequiv.adapters import json_client
from tokequiv.errors import TokequivError
from tokequiv.ops.answers import AFTER_A_DEATH, Unsupported

TEMPLATE = (
    "{{ bos_token }}{% for m in messages %}[{{ m.role }}] {{ m.content }}{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}[assistant]{% endif %}"
)
USER = {"role": "user", "content": "é"}
HELLO = {"messages": [USER], "tools": None, "add_generation_prompt": True, "template": None}


@pytest.fixture(scope="module")
def llama_url(tmp_path_factory):
    scratch, overrides = tmp_path_factory.mktemp("server"), {"tokenizer.chat_template": TEMPLATE}
    with llama_server(real.gguf("llama-spm"), scratch, "--api-key", "sesame", overrides=overrides) as url:
        yield url


@pytest.fixture
def llama(llama_url, monkeypatch):
    monkeypatch.setenv("TOKEQUIV_API_KEY", "sesame")
    with closing(bare.engine("server", f"{llama_url}/v1/")) as engine:
        yield engine


def test_llama_server_encodes_and_decodes(llama):
    assert (llama.name, llama.version[0]) == ("llama-server", "b")
    assert bare.encode(llama, "Hello</s>", add_special=True) == [1, 15043, 2]
    assert 2 not in bare.encode(llama, "Hello</s>", parse_special=False)
    assert bare.encode(llama, "") == []
    assert bare.decode(llama, [1, 15043, 3 + 0x00, 3 + 0x80, 15043]) == "<s> Hello\0\ufffd Hello"
    assert bare.decode(llama, [32_000]).kind == "error"
    with pytest.raises(NotImplementedError):
        bare.decode(llama, [1], skip_special=True)


def test_llama_server_closes_a_connection_after_100_requests(llama):
    assert llama.encode(["Hello"] * 250, add_special=False, parse_special=True) == [[15043]] * 250


def test_llama_server_renders_chats(llama):
    prefill = HELLO | {"messages": [USER, {"role": "assistant", "content": "a"}]}
    assert llama.chat([HELLO, HELLO | {"add_generation_prompt": False}, prefill]) == [
        bare.encode(llama, "<s>[user] é</s>[assistant]"),
        bare.encode(llama, "<s>[user] é</s>"),
        Unsupported("it takes an assistant's last message for the start of its own answer"),
    ]
    assert llama.serving().special_ids == {"bos": 1, "eos": 2}


def test_llama_server_wants_its_key(llama_url, monkeypatch):
    monkeypatch.setenv("TOKEQUIV_API_KEY", "mistaken")
    with pytest.raises(TokequivError, match=r"denied.*TOKEQUIV_API_KEY"):
        bare.engine("server", llama_url)


class VllmRoutes(BaseHTTPRequestHandler):
    """A stand-in with the routes and fields of vLLM's API reference. A token is a byte, and BOS is 256."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        replies = {"/v1/models": {"data": [{"id": "org/model"}]}, "/version": {"version": "0.16.0"}}
        reply = (replies | self.server.more_routes).get(self.path.partition("?")[0])
        self.reply(200, reply) if reply else self.reply(404, {"detail": "Not Found"})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.client_address, self.headers["Authorization"], body))
        if body.get("model") != "org/model":
            return self.reply(404, {"error": {"message": f"no such model; you sent {self.path}"}})
        if self.path.startswith("/detokenize"):
            return self.reply(200, {"prompt": bytes(body["tokens"]).decode()})
        if "messages" in body:
            text = body["messages"][0]["content"] + ">" * body.get("add_generation_prompt", True)
        elif (text := body.get("prompt")) is None:
            return self.reply(400, {"error": {"message": "Field required"}})
        if text in self.server.faults:
            return self.server.faults[text](self)
        tokens = [256] * body.get("add_special_tokens", "prompt" in body) + list(text.encode())
        return self.reply(200, {"count": len(tokens), "max_model_len": 8, "tokens": tokens})

    def reply(self, status, body, **headers):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(data)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def vllm():
    with ThreadingHTTPServer(("127.0.0.1", 0), VllmRoutes) as server:
        server.seen, server.faults, server.more_routes = [], {}, {}
        server.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_vllm_routes_on_one_connection(vllm):
    engine = bare.engine("server", f"http://{vllm.address}")
    assert (engine.name, engine.version, engine.traits) == ("vLLM", "0.16.0", frozenset())
    assert bare.encode(engine, "é") == [195, 169]
    assert bare.encode(engine, "a", add_special=True) == [256, 97]
    assert bare.decode(engine, (195, 169)) == "é"
    tools = [{"type": "function", "function": {"name": "f"}}]
    assert engine.chat([HELLO | {"tools": tools}, HELLO | {"template": "rag"}]) == [
        [195, 169, 62],
        Unsupported("a request cannot name a template"),
    ]
    assert vllm.seen[-1][2]["tools"] == tools
    assert len({client for client, _, _ in vllm.seen}) == 1
    for lacking in (engine.serving, lambda: bare.encode(engine, "a", parse_special=False)):
        with pytest.raises(NotImplementedError):
            lacking()


def test_vllm_tokenizer_info(vllm):
    vllm.more_routes["/tokenizer_info"] = {"eos_token": "$", "chat_template": "{{ strftime_now('%Y') }}"}
    engine = bare.engine("server", vllm.address)
    assert engine.serving().special_ids == {"eos": 36}
    assert "clock" in engine.chat([HELLO])[0].why


def test_errors_belong_to_their_input(vllm):
    vllm.faults = {
        "bad": lambda routes: routes.reply(500, "panic"),
        "odd": lambda routes: routes.reply(200, {"tokens": ["a"]}),
        "big": lambda routes: routes.reply(413, ""),
        "cut": lambda routes: setattr(routes, "close_connection", True),
        "busy": lambda routes: routes.reply(429, vllm.faults.pop("busy").__name__),
    }
    engine = bare.engine("server", vllm.address)
    bad, odd, big, cut, busy = engine.encode(list(vllm.faults), add_special=False, parse_special=True)
    assert (bad.kind, odd.kind, type(big), cut.kind) == ("error", "error", Unsupported, "crash")
    assert busy == list(b"busy")


def test_a_redirect_and_a_proxy_variable_are_not_followed(vllm, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{vllm.address}")  # a proxy is sent whole URLs, which get a 404
    monkeypatch.setenv("no_proxy", "")
    vllm.faults["moved"] = lambda routes: routes.reply(303, "", Location=f"http://{vllm.address}/version")
    engine = bare.engine("server", vllm.address)
    assert engine.version == "0.16.0"
    assert bare.encode(engine, "moved").message.startswith("HTTP 303")


def test_a_reply_of_the_wrong_length_belongs_to_its_input(vllm, monkeypatch):
    def cut_short(routes):
        routes.reply(200, {"tokens": [1]}, **{"Content-Length": 99})
        routes.close_connection = True

    monkeypatch.setattr(json_client, "_MAX_REPLY_BYTES", 1 << 20)
    vllm.faults = {"long": lambda routes: routes.reply(200, "a" * (1 << 20)), "short": cut_short}
    engine = bare.engine("server", vllm.address)
    long, short, after = engine.encode(["long", "short", "a"], add_special=False, parse_special=True)
    assert (long.message, short.kind, after) == ("HTTP 200: the reply is longer than 1 MiB", "crash", [97])


def test_https_to_a_plain_server_cannot_connect(vllm):
    with pytest.raises(TokequivError, match=r"cannot connect \(.*SSL") as raised:
        bare.engine("server", f"https://{vllm.address}/?key=sesame")
    assert "sesame" not in str(raised.value)


def test_crash_outlives_the_server(vllm):
    def die(routes):
        vllm.shutdown()
        vllm.server_close()
        routes.close_connection = True

    vllm.faults["fatal"] = die
    engine = bare.engine("server", vllm.address)
    before, crash, after = engine.encode(["a", "fatal", "b"], add_special=False, parse_special=True)
    assert (before, crash.kind, after) == ([97], "crash", AFTER_A_DEATH)
    with pytest.raises(TokequivError, match="cannot connect"):
        bare.engine("server", vllm.address)


def test_credentials_are_sent_but_never_shown(vllm):
    with pytest.raises(TokequivError, match="answers as none of llama-server, SGLang, vLLM") as raised:
        bare.engine("server", f"http://me:hunter2@{vllm.address}/?model=other&key=sesame")
    assert vllm.seen[0][1] == f"Basic {b64encode(b'me:hunter2').decode()}"
    assert "hunter2" not in str(raised.value)
    assert "sesame" not in str(raised.value)


@pytest.mark.parametrize(
    "url", ["ftp://me:hunter2@127.0.0.1", "http://me:hunter2/x@127.0.0.1", "http://", "a b"]
)
def test_bad_url_gets_one_message(url):
    with pytest.raises(TokequivError, match="not an http or https URL") as raised:
        bare.engine("server", url)
    assert "hunter2" not in str(raised.value)
