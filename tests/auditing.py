"""Whole audits for tests: a few cases at a time, on a copy of the demo with a planted fault."""

import json
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from unittest import mock

import tokequiv

ROOT = Path(__file__).parents[1]
DEMO = Path(tokequiv.__file__).parent / "demo"

_PROGRAM = """\
import json, os, signal, subprocess, sys, time
sys.path.append({root!r})
from bench.plain import Plain

tokenizer = Plain.from_file({model!r})
wants, more_ops = [], dict()
{start}

def encode(text, add_special):
{encode}
    return tokenizer.encode(text, add_special, parse_special)

def decode(ids, skip_special):
{decode}
    return tokenizer.decode(ids, skip_special)

for line in sys.stdin.buffer:
    request = json.loads(line)
    parse_special = request.get("parse_special", True)
    if request["op"] == "hello":
        reply = dict(protocol=1, name="port", version="1", wants=wants)
    elif request["op"] in more_ops:
        reply = dict(results=more_ops[request["op"]](request))
    elif request["op"] == "encode":
        reply = dict(results=[encode(text, request["add_special"]) for text in request["texts"]])
    elif request["op"] == "decode":
        reply = dict(results=[decode(ids, request["skip_special"]) for ids in request["ids"]])
    else:
        reply = dict(unsupported="no such op")
    print(json.dumps(reply), flush=True)
"""


def demo_copy(folder, edit=None):
    """The path of a copy of the demo's tokenizer.json, with its config. `edit` changes the parsed JSON."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(DEMO / "tokenizer_config.json", folder)
    content = json.loads((DEMO / "tokenizer.json").read_bytes())
    if edit:
        edit(content)
    (folder / "tokenizer.json").write_text(json.dumps(content), encoding="utf-8")
    return folder / "tokenizer.json"


def lose_bos(content):
    """A fault for `demo_copy` that the first case finds."""
    content["post_processor"] = None


def program(folder, *, encode="", decode="", start="", model=DEMO / "tokenizer.json"):
    """The `cmd:` source of a port of the demo, which runs these statements on `text` or `ids` first."""
    bodies = {
        name: textwrap.indent(textwrap.dedent(code), "    ")
        for name, code in (("encode", encode), ("decode", decode))
    }
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "port.py"
    path.write_text(
        _PROGRAM.format(root=str(ROOT), model=str(model), start=textwrap.dedent(start), **bodies), "utf-8"
    )
    return "cmd:" + shlex.join([sys.executable, str(path)])


def only(cases):
    """While this is entered, audits run only the cases that match this -k expression; None is all."""
    from tokequiv.audit import run

    return mock.patch.object(run, "_ISOLATED", (*run._ISOLATED, "-k", cases or ""))


def audit(*sources, cases=None, profile="quick", **options):
    """The Report of an audit in this process."""
    from tokequiv.audit.options import AuditOptions
    from tokequiv.audit.run import run_audit

    with only(cases):
        return run_audit(AuditOptions(tuple(map(str, sources)), profile=profile, **options))


def new_findings(report):
    return [finding for finding in report.findings if finding.status == "new"]


def replay_status(finding, folder):
    """The exit status of the finding's replay command, in a new process and in this folder."""
    assert finding.replay[0] == "tokequiv"
    done = cli(*finding.replay[1:], cwd=folder)
    assert "Traceback" not in done.stderr
    return done.returncode


def command(*arguments, cases=None):
    """The command line of `tokequiv ARGUMENTS`."""
    start = [__file__, cases] if cases else ["-m", "tokequiv"]
    return [sys.executable, "-P", *start, *map(str, arguments)]


def run(line, **keywords):
    """The CompletedProcess, with its output as text."""
    return subprocess.run(line, capture_output=True, encoding="utf-8", timeout=600, **keywords)


def cli(*arguments, cases=None, **keywords):
    """`tokequiv ARGUMENTS` in a process of its own."""
    return run(command(*arguments, cases=cases), **keywords)


def cli_here(capfd, *arguments, cases=None):
    """The same in this process, which saves the start-up."""
    from tokequiv.cli.main import main

    with only(cases):
        try:
            status = main(list(map(str, arguments)))
        except SystemExit as ending:
            status = ending.code
    return subprocess.CompletedProcess(arguments, status, *capfd.readouterr())


if __name__ == "__main__":
    from tokequiv.cli.main import main

    with only(sys.argv[1]):
        sys.exit(main(sys.argv[2:]))
