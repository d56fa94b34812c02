"""A worker's part: tell whether a model's result is known, and if not, audit it in a process of its own."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from tokequiv.adapters.base import Source
from tokequiv.adapters.sources import resolve_all
from tokequiv.errors import TokequivError
from tokequiv.formats.files import tail_of
from tokequiv.report.json_report import from_json, to_json
from tokequiv.report.model import Report
from tokequiv.survey.cache import is_settled
from tokequiv.survey.fingerprint import fingerprint
from tokequiv.survey.job import Answer, Job

_PATH_VARIABLES = ("PATH", "PYTHONPATH", "TOKEQUIV_CACHE", "HF_HOME", "HF_HUB_CACHE", "TIKTOKEN_CACHE_DIR")
_STDERR_TAIL = 600


def anchor_environment() -> None:
    """Audits run in the survey file's folder, where a relative path in a variable would mean another."""
    for name in filter(os.environ.get, _PATH_VARIABLES):
        paths = filter(None, os.environ[name].split(os.pathsep))
        os.environ[name] = os.pathsep.join(str(Path(path).expanduser().absolute()) for path in paths)


class Auditor:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        self._child: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def stop(self) -> None:
        """Safe from any thread."""
        self._stopped = True
        if child := self._child:
            child.kill()

    def answer(self, job: Job) -> Answer:
        if self._stopped:
            return Answer(to_json(job.failed("Interrupted: it was not run.")))
        sources = self._resolved(job)
        before, why_not = self._fingerprint(job, sources)
        if before in job.known:
            return Answer(None, before)
        report = self._audit(job)
        if not is_settled(report):
            return Answer(to_json(report))
        same_files = [each.path for each in report.sources] == [s.path and str(s.path) for s in sources]
        if before and not (same_files and before == self._fingerprint(job, sources)[0]):
            before, why_not = None, "a file changed while the audit ran"
        return Answer(to_json(report), before, why_not)

    def _resolved(self, job: Job) -> tuple[Source, ...]:
        """None of them if one fails. The audit will meet the same failure, and report it."""
        options = job.audit_options()
        with contextlib.suppress(Exception), contextlib.chdir(self._folder):
            resolved = resolve_all(options.sources, engines=options.engines, offline=options.offline)
            return () if resolved.errors else resolved.sources
        return ()

    def _fingerprint(self, job: Job, sources: tuple[Source, ...]) -> tuple[str | None, str | None]:
        if not sources or job.audit_options().update_accepted:
            return None, None
        try:
            with contextlib.chdir(self._folder):
                return fingerprint(job, sources), None
        except TokequivError as error:
            return None, str(error)

    def _audit(self, job: Job) -> Report:
        try:
            with tempfile.TemporaryDirectory(prefix="tokequiv-") as scratch:
                if job.accepted is not None:
                    accept = Path(scratch, "accepted.toml")
                    accept.write_bytes(job.accepted.encode())
                    options = {**job.model.options, "accept": str(accept)}
                    job = Job(replace(job.model, options=options))
                return self._in_child(job)
        except OSError as error:
            return job.failed(f"The audit could not be run ({error}). Free some disk space or memory.")

    def _in_child(self, job: Job) -> Report:
        environment = {name: value for name, value in os.environ.items() if name != "GITHUB_STEP_SUMMARY"}
        with (
            tempfile.TemporaryFile() as stderr,
            subprocess.Popen(
                # -P: the folder may be a model's, whose Python files must not be imported.
                [sys.executable, "-P", "-m", "tokequiv.survey.child"],
                cwd=self._folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                start_new_session=True,
            ) as child,
        ):
            assert child.stdin and child.stdout
            self._child = child
            try:
                if self._stopped:
                    child.kill()
                child.stdin.write(f"{job.to_json()}\n".encode())
                child.stdin.flush()
                output, status = child.stdout.read(), child.wait()
            finally:
                child.kill()
            if status == 0:
                return from_json(json.loads(output), job.model.name)
            last_words = tail_of(stderr, _STDERR_TAIL).decode(errors="replace").strip().rpartition("\n")[2]
        ending = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
        advice = "Run `tokequiv check` on its sources to see why, and check that memory suffices."
        return job.failed(f"The audit's process {ending}. {advice}\n{last_words}".strip())
