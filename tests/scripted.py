"""A toy tokenizer that follows a script, and audits of it that start no process and load no library."""

import sys
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import pytest

from tokequiv.adapters import runner, worker
from tokequiv.adapters.base import EngineDiedError
from tokequiv.adapters.process import EngineHungError
from tokequiv.adapters.table import open_engine
from tokequiv.audit.comparison import Batch
from tokequiv.audit.options import AuditOptions
from tokequiv.audit.session import Audit

BOS = 0x110000


class Toy:
    """Each character is the token of its code point. `encoded` and `decoded` plant a fault."""

    def __init__(self, encoded=str, decoded=str, traits=()):
        self.encoded, self.decoded, self.traits = encoded, decoded, traits

    def restart(self):
        """It is called where a real engine would get a new process, and may return the toy for that one."""

    def encode(self, texts, *, add_special, parse_special):
        return [[BOS] * add_special + list(map(ord, self.encoded(text))) for text in texts]

    def decode(self, ids, *, skip_special):
        printable = ([i for i in each if i < BOS and not 0xD800 <= i < 0xE000] for each in ids)
        return [self.decoded("".join(map(chr, each))) for each in printable]


class HangError(EngineDiedError):
    """A script raises it to hang, without taking the time."""


class _InThisProcess(worker._Server):
    def open(self, source, settings):
        self.engine = open_engine(source, settings)
        self.engine._adapter = self.engine._adapter.restart() or self.engine._adapter
        return {key: getattr(self.engine, key) for key in ("version", "name", "traits", "wants", "notes")}

    def call(self, timeout, method, *arguments, while_busy=0):
        try:
            return getattr(self, method)(*arguments)
        except HangError:
            raise EngineHungError from None

    def stop(self):
        pass

    kill = stop


@contextmanager
def sources(reference, candidate):
    """The two source strings under which an audit in this process runs these toys."""
    toys = SimpleNamespace(reference=reference, candidate=candidate)
    # Not `patch.dict`, which would also forget every module that the audit imports.
    with pytest.MonkeyPatch.context() as patch, mock.patch.object(runner, "WorkerProcess", _InThisProcess):
        patch.setitem(sys.modules, "toys", toys)
        yield "py:toys:reference", "py:toys:candidate"


@contextmanager
def comparison(candidate, reference=None, **options):
    """The Comparison of two toys, before any case has run."""
    with sources(reference or Toy(), candidate) as both, Audit(AuditOptions(both, **options)) as audit:
        audit.start()
        audit.load()
        (only,) = audit.comparisons.values()
        yield only


def booked(compared, op, *inputs):
    """Compares the inputs, and gives the number that this put under each heading."""
    check = f"check {len(compared.ledger.made)}"
    compared.compare(Batch(check, op, inputs))
    lines = compared.ledger.lines.items()
    return {line.heading.value: n for line, n in lines if n and (line.check, line.op) == (check, op.name)}
