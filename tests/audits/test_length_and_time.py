"""Faults at a position or a length have a recipe for a witness, and time is judged by how it grows."""

import json
import time
from random import Random
from unittest import mock

import pytest

import real
import scripted
from auditing import DEMO, audit, cli_here, new_findings, program, replay_status
from derived import write_ranks
from tokequiv.adapters import runner
from tokequiv.adapters.releases import release_of
from tokequiv.audit import write_up
from tokequiv.inputs import seams

pytestmark = pytest.mark.plumbing


def at_seams(size, hazard, least=0):
    """A fault that shows only where the hazard lies across a multiple of the size, in bytes."""

    def change(text):
        data, part = text.encode(), hazard.encode()
        seams = range(size, len(data), size) if len(data) > least else ()
        return text + "!" * any(part in data[max(0, at - len(part) + 1) : at + len(part) - 1] for at in seams)

    return scripted.Toy(encoded=change)


def findings_of(port, cases, **options):
    with scripted.sources(scripted.Toy(), port) as sources:
        return new_findings(audit(*sources, cases=cases, **options))


@pytest.mark.parametrize(
    ("size", "hazard", "least"),
    [
        (32, "😀", 0),
        pytest.param(4096, "\r\n", 0, marks=pytest.mark.slow),
        pytest.param(65_536, "<|endoftext|>", 0, marks=pytest.mark.slow),
        pytest.param(1 << 20, "😀", 0, marks=pytest.mark.slow),
        pytest.param(16_384, "e\u0301", 70_000, marks=pytest.mark.slow),
    ],
)
def test_a_hazard_across_a_seam_is_found_and_has_a_short_replay(size, hazard, least):
    (finding,) = findings_of(at_seams(size, hazard, least), "alignment or seams", profile="default")
    assert hazard in finding.witness["text"]
    assert len(finding.witness["text"].encode()) < 4 * max(size, least)
    assert len(" ".join(finding.replay)) < 400


def test_a_long_list_of_ids_has_a_short_replay():
    def spoil(text):
        return text + "!" * (text[4095:4097] == "🦊𠮷")

    (finding,) = findings_of(scripted.Toy(decoded=spoil), "seams", profile="default")
    assert len(finding.witness["ids"]) == 4097
    assert len(" ".join(finding.replay)) < 400


def test_a_seam_in_a_run_hides_no_failure_on_a_longer_one():
    def spoil(text):
        if "a" * 3000 in text:
            raise ValueError("too long")
        return text + "!" * ("a" * 1000 in text)

    found = findings_of(scripted.Toy(encoded=spoil), "growing_runs")
    assert sorted((each.kind, len(each.witness["text"])) for each in found) == [
        ("error", 3000),
        ("mismatch", 1000),
    ]


CUTS_LONG_WORDS = """
    if " " not in text and len(text) > 4096:
        return tokenizer.encode(text[:4096], add_special) + tokenizer.encode(text[4096:], False)
"""


@pytest.mark.slow
def test_a_seam_in_a_long_word_replays_and_can_be_accepted(tmp_path):
    gpt2 = real.tokenizer_json("gpt2")
    port = program(tmp_path, encode=CUTS_LONG_WORDS, model=gpt2)
    options = {"cases": "seams", "accept": tmp_path / "accepted.toml", "profile": "default"}
    (finding,) = audit(gpt2, port, update_accepted=True, **options).findings
    assert (finding.status, replay_status(finding, tmp_path)) == ("accepted", 1)
    assert options["accept"].stat().st_size < 3000
    assert audit(gpt2, port, **options).verdict == "agree"


def test_a_witness_that_no_recipe_shortens_goes_to_a_file(tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("TOKEQUIV_CACHE", str(tmp_path))
    monkeypatch.setattr(write_up, "_LONGEST_ARGUMENT", 5)
    (finding,) = new_findings(
        audit("hf:demo", program(tmp_path, encode="text = text.replace('7', '1')"), cases="hazards")
    )
    assert finding.replay[4] == "--json-file"
    assert cli_here(capfd, *finding.replay[1:]).returncode == 1


@pytest.mark.slow
def test_a_million_spaces_overflow_an_old_tiktoken(tmp_path):
    gpt2 = real.tokenizer_json("gpt2")
    write_ranks("gpt2", tmp_path).rename(tmp_path / "ranks.tiktoken")
    port = tmp_path / "port.py"
    port.write_text(OLD_TIKTOKEN)
    python = release_of("tiktoken", "0.5.2", offline=False).path
    spec = f"cmd:{python} {port} {tmp_path / 'ranks.tiktoken'}"
    with mock.patch.object(seams, "runs", lambda plan: [(" ", plan.budget.longest)]):
        (finding,) = new_findings(audit(gpt2, spec, cases="growing_runs", profile="default"))
    assert (finding.kind, set(finding.witness["text"])) == ("error", {" "})
    assert "StackOverflow" in finding.error
    assert replay_status(finding, tmp_path) == 1


OLD_TIKTOKEN = r'''
import base64, json, sys, tiktoken
ranks = {base64.b64decode(token): int(rank) for token, rank in map(str.split, open(sys.argv[1]))}
pattern = r"""'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"""
encoding = tiktoken.Encoding("gpt2", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
def encode(text):
    try:
        return encoding.encode_ordinary(text)
    except BaseException as error:
        return {"error": str(error)}
for request in map(json.loads, sys.stdin):
    reply = {"protocol": 1} if request["op"] == "hello" else {"unsupported": "no"}
    if request["op"] == "encode":
        reply = {"results": list(map(encode, request["texts"]))}
    print(json.dumps(reply), flush=True)
'''


class Clock:
    """It stands still but for what the toys spend, so that no test here depends on the machine."""

    now = 0.0

    def toy(self, seconds):
        def spend(text):
            self.now += 1e-7 * len(text) + 1e-4 + seconds(text)
            return text

        return scripted.Toy(encoded=spend, decoded=spend)

    def audit(self, candidate, reference=lambda _: 0, **options):
        times = mock.Mock(wraps=time, perf_counter=lambda: self.now)
        runs = mock.patch.object(seams, "runs", lambda _: [(unit, 1 << 18) for unit in "=a"])
        one_by_one = mock.patch.object(runner.Runner, "submit", in_turn)
        toys = scripted.sources(self.toy(reference), self.toy(candidate))
        with mock.patch.object(runner, "time", times), runs, one_by_one, toys as sources:
            return audit(*sources, cases="growing_runs or long_texts", **options)


def in_turn(self, work, *arguments):
    future = self._thread.submit(work, *arguments)
    future.exception()
    return future


def square_of(char):
    """50,000 take 2.5 s."""
    return lambda text: 1e-9 * text.count(char) ** 2


def test_time_that_grows_with_the_square_is_slow_and_is_not_waited_for():
    longest = []
    report = Clock().audit(lambda text: longest.append(text.count("=")) or square_of("=")(text))
    (finding,) = new_findings(report)
    assert (finding.op, finding.kind, set(finding.witness["text"])) == ("encode", "slow", {"="})
    assert max(longest) < 20_000
    assert finding.actual[-1][1] > 3 * finding.actual[-2][1]


def test_a_square_that_only_the_longest_run_shows_is_slow():
    """Half of it takes 3.7 times as long as its eighths, and the whole 4.9 times."""
    report = Clock().audit(lambda text: 4.7e-7 * len(text) + 2.2e-11 * text.count("=") ** 2)
    assert [each.kind for each in new_findings(report)] == ["slow"]


def test_time_is_no_finding_where_it_is_linear_or_the_reference_is_as_slow():
    assert Clock().audit(lambda text: 1e-5 * len(text)).verdict == "agree"
    assert Clock().audit(square_of("="), reference=square_of("=")).verdict == "agree"


def test_an_engine_that_would_seem_to_hang_is_spared_and_the_report_says_so():
    report = Clock().audit(lambda text: 1e-3 * len(text))
    assert report.verdict == "agree"
    assert all("too slow" in each.reason for each in report.checks if each.inputs)


@pytest.mark.parametrize("every", [2, 3, 7])
def test_stalls_of_a_busy_machine_raise_no_alarm(every):
    calls = []
    stalling = lambda text: calls.append(1) or 2.0 * (len(calls) % every == 0)  # noqa: E731
    assert not new_findings(Clock().audit(stalling))


def test_an_accepted_slowness_covers_no_other_run(tmp_path):
    accept = {"accept": tmp_path / "accepted.toml"}
    assert Clock().audit(square_of("="), update_accepted=True, **accept).verdict == "agree"
    again = Clock().audit(square_of("="), strict=True, **accept)
    assert (again.verdict, [each.status for each in again.findings]) == ("agree", ["accepted"])
    worse = Clock().audit(lambda text: square_of("=")(text) + square_of("a")(text), **accept)
    assert [set(each.witness["text"]) for each in new_findings(worse)] == [{"a"}]
    assert len(Clock().audit(lambda _: 0, **accept).stale) == 1


def test_an_update_goes_as_far_as_a_run_that_sees_no_slowness(tmp_path):
    """The whole takes three times as long as its eighths, which is slow for an update alone."""

    def seconds(text):
        if text.count("=") > 40_000:
            raise ValueError("too many")
        return 0.3 * (text.count("=") / 16_384) ** 1.55

    accept = {"accept": tmp_path / "accepted.toml"}
    assert [each.kind for each in new_findings(Clock().audit(seconds))] == ["error"]
    Clock().audit(seconds, update_accepted=True, **accept)
    assert not new_findings(Clock().audit(seconds, **accept))


@pytest.mark.slow
def test_a_slow_program_replays(tmp_path, capfd):
    port = program(tmp_path, encode="time.sleep(1e-9 * text.count('=') ** 2)")
    with mock.patch.object(seams, "runs", lambda plan: [("=", plan.budget.longest)]):
        report = audit("hf:demo", port, cases="growing_runs", profile="default", report_dir=tmp_path)
    (finding,) = new_findings(report)
    assert (finding.kind, replay_status(finding, tmp_path)) == ("slow", 1)
    assert cli_here(capfd, "check", "--again", tmp_path, port).returncode == 1
    assert cli_here(capfd, "check", "--again", tmp_path, program(tmp_path)).returncode == 0


def test_an_engine_that_remembers_its_words_is_slow_all_the_same():
    seen = set()

    def seconds(text):
        is_new, _ = text not in seen, seen.add(text)
        return is_new * 2e-9 * text.count("=") ** 2

    assert [each.kind for each in new_findings(Clock().audit(seconds))] == ["slow"]


@pytest.mark.slow
def test_many_wrong_merges_hide_no_truncation(tmp_path):
    edited = json.loads((DEMO / "tokenizer.json").read_bytes())
    Random(0).shuffle(edited["model"]["merges"])
    (model := tmp_path / "tokenizer.json").write_text(json.dumps(edited))
    cut = "return tokenizer.encode(text, add_special, parse_special)[:20_000]"
    port = program(tmp_path, model=model, encode=cut)
    found = new_findings(
        audit("hf:demo", port, cases="ordinary or tokens_in_context or seams_in_long", profile="default")
    )
    assert [each for each in found if "20,000" in each.cause]
