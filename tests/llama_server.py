"""A real llama-server on loopback. It needs weights, so a one-layer stub model carries the tokenizer."""

import http.client
import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import gguf
import numpy as np

import real
from tokequiv.formats.gguf_metadata import read_metadata

WIDTH = 32
LAYER_SHAPES = {
    **dict.fromkeys(("attn_norm", "ffn_norm"), (WIDTH,)),
    **dict.fromkeys(("attn_q", "attn_k", "attn_v", "attn_output"), (WIDTH, WIDTH)),
    **dict.fromkeys(("ffn_gate", "ffn_up", "ffn_down"), (WIDTH, WIDTH)),
}


def write_stub_model(vocabulary, path, overrides=None):
    """A `llama` model of zeros with the tokenizer of the GGUF `vocabulary`; `overrides` sets its keys."""
    metadata = read_metadata(vocabulary)
    keys = {**metadata.values, **(overrides or {})}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(1)
    writer.add_context_length(256)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_head_count(1)
    writer.add_layer_norm_rms_eps(1e-5)
    for key, value in keys.items():
        if value is not None and (key.startswith("tokenizer.") or key == "general.name"):
            kinds = metadata.types.get(key) or [gguf.GGUFValueType.get_type(value)]
            writer.add_key_value(key, value, *map(gguf.GGUFValueType, kinds))
    shapes = {"token_embd": (len(keys["tokenizer.ggml.tokens"]), WIDTH), "output_norm": (WIDTH,)}
    shapes |= {f"blk.0.{name}": shape for name, shape in LAYER_SHAPES.items()}
    for name, shape in shapes.items():
        writer.add_tensor(f"{name}.weight", np.zeros(shape, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _is_ready(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    with suppress(OSError):
        try:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
        finally:
            connection.close()
    return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def running(command, port, log, env=None):
    """Yields the URL of a server once its /health answers."""
    with (
        log.open("wb") as output,
        subprocess.Popen(command, stdout=output, stderr=output, env=env, start_new_session=True) as server,
    ):
        try:
            deadline = time.monotonic() + 240
            while not _is_ready(port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text(errors="replace")
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)  # a router has a process for each model


def llama_server(vocabulary, scratch, *options, overrides=None, router=False):
    """A context with the URL of a llama-server that serves the tokenizer of the GGUF `vocabulary`."""
    program, port = real.need_program("llama-server"), free_port()
    model = write_stub_model(vocabulary, scratch / "stub.gguf", overrides)
    models = ["--models-dir", scratch] if router else ["-m", model]
    command = [program, *models, "--host", "127.0.0.1", "--port", str(port), "-t", "1", "--no-warmup"]
    return running([*command, *options], port, scratch / "llama-server.log")
