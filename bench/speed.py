"""`python -m bench.speed`: gpt2 against llama.cpp, beside llama.cpp's own test-tokenizer-random.py.

It needs gcc, cffi, transformers and llama-cpp-python, whose library both sides load.
"""

import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from bench.measure import Cost, cost_of, cost_of_check, real

MOST = 0.1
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


def main() -> int:
    sources = f"hf:{real.model('gpt2')}", f"llamacpp:{real.gguf('gpt-2')}"
    ours, theirs = cost_of_check(*sources, "--llama-lib", _library(), status=1), cost_of_their_script()
    for name, cost in (("tokequiv check", ours), ("test-tokenizer-random.py", theirs)):
        print(f"{name}: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} CPU s")
    print(f"ratio {ours.seconds / theirs.seconds:.3f} (at most {MOST})")
    return int(ours.seconds > MOST * theirs.seconds)


if __name__ == "__main__":
    sys.exit(main())
