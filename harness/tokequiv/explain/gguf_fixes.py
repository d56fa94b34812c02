"""Fixes for a GGUF. One is named only after the candidate's engine has run a copy with the key changed."""

import json
import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokequiv.compare.outcome import Outcome
from tokequiv.compare.pair import Pair
from tokequiv.compare.side import Side
from tokequiv.errors import TokequivError
from tokequiv.excuse.cause import Cause
from tokequiv.excuse.rules import Rules
from tokequiv.formats.gguf_keys import REACH
from tokequiv.formats.gguf_metadata import read_metadata, write_vocab_only

_PRE = "tokenizer.ggml.pre"
_PLAIN_TEXTS = ("a", "Hello, world.")
"""A key that cures a witness and spoils one of these is no fix."""
_SWITCHES = {
    "post-processor": ("add_bos_token", "add_eos_token"),
    "normalizer": (
        "add_space_prefix",
        "remove_extra_whitespaces",
        "normalizer.nfc",
        "normalizer.lowercase",
        "normalizer.strip_accents",
    ),
    "pre-tokenizer": ("add_space_prefix", "remove_extra_whitespaces"),
    "decoder": ("add_space_prefix",),
}


def _matching_pre(pair: Pair) -> tuple[str, ...]:
    from tokequiv.explain.pre_names import matching_pre_names

    reference = pair.reference.description
    return tuple(matching_pre_names(reference).names) if reference and reference.byte_level else ()


def gguf_can_express(pair: Pair, cause: Cause) -> bool:
    reference = pair.reference.description
    if cause.fix and cause.fix.startswith("Set tokenizer."):
        return True
    if cause.stage == "pre-tokenizer":
        return bool(_matching_pre(pair))
    if cause.stage == "added-tokens":  # a token's type is all that it stores
        return not any(flag in cause.key for flag in ("strip", "single_word", "normalized"))
    return cause.stage not in ("normalizer", "decoder") or reference is None


def _changes(pair: Pair, cause: Cause) -> Iterator[tuple[str, Any, str]]:
    """A key, its value, and the options of gguf-new-metadata that set it."""
    reference, candidate = pair.reference.description, pair.candidate.description
    assert candidate
    if candidate.byte_level and (cause.stage == "pre-tokenizer" or "ignore_merges" in cause.key):
        for name in _matching_pre(pair)[:1]:
            if name != candidate.metadata.get(_PRE):
                yield _PRE, name, f"--pre-tokenizer {shlex.quote(name)}"
    in_the_file = pair.candidate.literal or (cause.patch and cause.patch.from_file)
    if not in_the_file and cause.stage != "post-processor":
        return  # the file already says what the reference does
    for name in _SWITCHES.get(cause.stage, ()):
        key = f"tokenizer.ggml.{name}"
        if candidate.metadata.get("tokenizer.ggml.model") in REACH[name].models:
            yield from ((key, value, "") for value in (True, False) if value != candidate.metadata.get(key))
    for role in ("bos", "eos") if cause.stage == "post-processor" and reference else ():
        index = reference.serving.special_ids.get(role) if reference else None
        if index is not None and index != candidate.serving.special_ids.get(role):
            yield f"tokenizer.ggml.{role}_token_id", index, f"--special-token-by-id {role} {index}"


def _cures(pair: Pair, witness: Outcome, overrides: dict[str, Any]) -> bool:
    source = pair.candidate.source
    assert source.path
    plain = pair.ask(witness.op, _PLAIN_TEXTS) if isinstance(witness.input, str) else []
    right = [each for each in plain if each.agrees]
    with tempfile.TemporaryDirectory(prefix="tokequiv-") as folder:
        path = Path(folder) / "changed.gguf"
        write_vocab_only(read_metadata(source.path), path, overrides)
        changed = Side(replace(source, path=path), pair.candidate.settings, pair.candidate.runner.timeout)
        try:
            changed.runner.started.result()
            changed.specials = pair.candidate.specials
            answer, *after = changed.ask(witness.op, [witness.input, *(each.input for each in right)])
        except TokequivError:
            return False
        finally:
            changed.runner.close()
    if after != [each.actual for each in right]:
        return False
    outcome = witness._replace(actual=answer)
    return isinstance(answer, list | str) and (
        not outcome.differs or bool(Rules(pair).accounting_for(outcome))
    )


def gguf_fix(pair: Pair, cause: Cause, witness: Outcome) -> str | None:
    for key, value, options in _changes(pair, cause):
        if _cures(pair, witness, {key: value}):
            fix = f"Set {key} to {json.dumps(value)}"
            if key == _PRE and (aliases := _matching_pre(pair)[1:]):
                fix += f" (these match the reference too: {', '.join(aliases)})"
            return fix + (f": gguf-new-metadata {options} in.gguf out.gguf" if options else ".")
    return None
