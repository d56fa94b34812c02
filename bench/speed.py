"""`python -m bench.speed`: audits of gpt2, beside llama.cpp's own test-tokenizer-random.py.

It needs gcc, cffi, transformers and llama-cpp-python, whose library both sides load.
"""

import os
import shlex
import sys
import tempfile
import time
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest import mock

from bench.measure import Cost, cost_of, cost_of_check, real
from tokequiv.adapters.releases import release_of
from tokequiv.adapters.runner import Runner
from tokequiv.adapters.table import open_engine
from tokequiv.adapters.worker import answer
from tokequiv.audit.options import AuditOptions
from tokequiv.audit.run import run_audit
from tokequiv.audit.session import Audit
from tokequiv.ops.answers import is_fatal
from tokequiv.ops.operation import Op

_CALL_ITS_MAIN = "import runpy, sys; runpy.run_path(sys.argv[1])['main'](sys.argv[2:])"


def _library() -> Path:
    package = find_spec("llama_cpp")
    if package is None or package.origin is None:
        sys.exit("Install llama-cpp-python 0.3.38 first.")
    return Path(package.origin).parent / "lib" / "libllama.so"


def cost_of_their_script() -> Cost:
    """On gpt2."""
    library = _library()
    source, gguf, model = real.llama_cpp_source(), real.gguf("gpt-2"), real.model("gpt2")
    with tempfile.TemporaryDirectory() as scratch:
        # The script looks for the headers and the library below the current folder.
        tree = Path(scratch)
        (tree / "build").mkdir()
        (tree / "build" / "src").symlink_to(library.parent)
        for name in ("include", "ggml"):
            (tree / name).symlink_to(source / name)
        script = source / "tests" / "test-tokenizer-random.py"
        return cost_of([sys.executable, "-c", _CALL_ITS_MAIN, script, gguf, model], cwd=tree)


def seconds_of_the_engine(options: AuditOptions) -> float:
    """For the requests that an audit sends the candidate, put to it in this process with nothing between."""
    sent: list[tuple[Runner, Op, Any]] = []
    ask, audits = Runner.ask, list[Audit]()

    def noting(runner: Runner, op: Op, inputs: Any, **manner: Any) -> list[Any]:
        answers = ask(runner, op, inputs, **manner)
        if not any(map(is_fatal, answers)):
            sent.append((runner, op, inputs))
        return answers

    with mock.patch.object(Runner, "ask", noting):
        run_audit(options, audits.append)
    candidate = audits[0].sides[1]
    requests = [(op, inputs) for runner, op, inputs in sent if runner.source == candidate.source and inputs]
    with closing(open_engine(candidate.source, candidate.settings)) as engine:
        began = time.monotonic()
        for op, inputs in requests:
            answer(engine, op, inputs)
        return time.monotonic() - began


def main() -> int:
    library, python = _library(), release_of("hf", "1.0.0", offline=False).path
    gpt2, program = f"hf:{real.model('gpt2')}", Path(__file__).parents[1] / "examples" / "engine.py"
    llama_cpp = f"llamacpp:{real.gguf('gpt-2')}"
    tokenizers_1 = "cmd:" + shlex.join(map(str, (python, program, real.tokenizer_json("gpt2"))))
    rows = (
        ("llama.cpp, --no-cache", llama_cpp, ["--no-cache"], 1, 12),
        ("llama.cpp, cached", llama_cpp, [], 1, 20),
        ("tokenizers 1.0 as a program, cached", tokenizers_1, [], 0, 30),
    )
    theirs, missed = cost_of_their_script().seconds, False
    print(f"test-tokenizer-random.py: {theirs:.1f} s")
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, TOKEQUIV_CACHE=cache):
        own = {  # these audits fill the cache too
            each: seconds_of_the_engine(AuditOptions((gpt2, each), llama_lib=library))
            for each in (llama_cpp, tokenizers_1)
        }
        for name, candidate, options, status, target in rows:
            ours = cost_of_check(gpt2, candidate, "--llama-lib", library, *options, status=status).seconds
            print(
                f"{name}: {ours:.1f} s, {theirs / ours:.1f} times as fast (at least {target}); "
                f"the engine alone takes {own[candidate]:.1f} s"
            )
            missed |= theirs / ours < target
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
