"""The files of the audits' cache: whole or missing, bounded, and safe to share."""

import os
import subprocess
import sys
import time

import pytest

from tokequiv.formats import cache
from tokequiv.formats.cache import Cache

pytestmark = pytest.mark.plumbing

WRITER = """
import pathlib, sys
from tokequiv.formats.cache import Cache
entry = Cache(pathlib.Path(sys.argv[1])).under("a")
while True:
    entry.write(sys.argv[2] * 1_000_000)
"""


def test_a_value_is_found_under_its_own_key_alone(tmp_path):
    root = Cache(tmp_path)
    root.under("a", "b").write(["x"])
    assert root.under("a", "b").read(list[str]) == ["x"]
    for other in (root.under("ab"), root.under("b", "a"), root.under("a").under("b"), root.under("a", b"b")):
        assert other.read(list[str]) is None
    (file,) = tmp_path.iterdir()
    file.rename(tmp_path / root.under("c").key.hex())
    assert root.under("c").read(list[str]) is None


def test_every_damage_is_a_miss(tmp_path):
    entry = Cache(tmp_path).under("a")
    entry.write([[1, 2], [3]])
    (file,) = tmp_path.iterdir()
    whole = file.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            file.write_bytes(damaged)
            assert entry.read(list[list[int]]) is None


def test_what_cannot_be_kept_is_no_error(tmp_path):
    (blocked := tmp_path / "file").touch()
    (loop := tmp_path / "loop").symlink_to(loop)
    for entry, value in (
        (Cache(loop).under("a"), "x"),
        (Cache(blocked / "below").under("a"), "x"),
        (Cache(tmp_path).under("\ud83d"), "x"),
        (Cache(tmp_path).under("a"), "\ud83d"),
    ):
        entry.write(value)
        entry.trim()
        assert entry.read(str) is None
    assert set(tmp_path.iterdir()) == {blocked, loop}


def test_the_entries_used_longest_ago_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 25_000)
    entries = [Cache(tmp_path).under(number) for number in range(4)]
    for number, entry in enumerate(entries):
        entry.write("x" * 10_000)
        os.utime(tmp_path / entry.key.hex(), (number, number))
    entries[0].read(str)
    entries[0].trim()
    assert [bool(each.read(str)) for each in entries] == [True, False, False, True]


def test_two_writers_and_their_kill_leave_no_part_of_a_value(tmp_path):
    entry, seen = Cache(tmp_path).under("a"), set()
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, letter]) for letter in "xy"]
    deadline = time.monotonic() + 60
    try:
        while len(seen) < 2 and time.monotonic() < deadline:
            value = entry.read(str)
            assert value or not seen
            seen |= {value} - {None}
    finally:
        for writer in writers:
            writer.kill()
            writer.wait()
    assert seen == {"x" * 1_000_000, "y" * 1_000_000} and entry.read(str) in seen
