"""The process of one audit: a job on standard input, its report on standard output."""

import os
import sys
import threading

from tokequiv.audit.run import run_audit
from tokequiv.report.excerpt import ascii_json
from tokequiv.report.json_report import to_json
from tokequiv.survey.job import Job


def _end_with_input() -> None:
    """Its other end closes however the survey ends, and the engines follow this process."""
    os.read(0, 1)
    os._exit(1)


def main() -> None:
    job = Job.from_json(sys.stdin.readline())
    threading.Thread(target=_end_with_input, daemon=True).start()
    with os.fdopen(os.dup(1), "w") as results:
        os.dup2(2, 1)  # a library may print
        results.write(ascii_json(to_json(run_audit(job.audit_options()))))


if __name__ == "__main__":
    main()
    os._exit(0)  # freeing the vocabularies one object at a time takes long
