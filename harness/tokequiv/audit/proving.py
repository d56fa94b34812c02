"""`tokequiv prove` as an audit of encoding alone, which tolerates nothing and stops at a witness."""

import logging
from dataclasses import replace
from itertools import islice

from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.adapters.locate.sniff import sniff
from tokequiv.adapters.sources import TOKENIZER_FORMATS, resolve
from tokequiv.adapters.table import describe, entry_of, native_engine
from tokequiv.audit.checker import EITHER, Checker
from tokequiv.audit.conclusion import conclude
from tokequiv.audit.options import AuditOptions
from tokequiv.audit.proofs import try_proof, witness_of
from tokequiv.audit.run import run_cases
from tokequiv.audit.session import ORDINARY, Audit
from tokequiv.errors import TokequivError
from tokequiv.inputs.corpora import shipped
from tokequiv.prove.added_tokens import in_contexts
from tokequiv.prove.argument import Argument
from tokequiv.report.model import Report

_BORROWING = ("vocab.json", "vocab.txt", "tiktoken")
_SEARCHING_CASES = ("test_identity", "test_encoding")
_SPOT_CHECKED_TOKENS = 500
_log = logging.getLogger("tokequiv")


def files_to_prove(specs: tuple[str, ...], *, offline: bool) -> tuple[tuple[str, ...], list[str]]:
    """Each source on its format's own engine, one that can lend its stages first, and notes on that."""
    sources, notes = [], []
    for spec in specs:
        source = resolve(spec, offline=offline)
        sources.append(native := _on_its_own_engine(source, offline))
        if native is not source:
            notes.append(
                f"This is about the file of {source.spec}. Only `tokequiv check` tries {source.id} on it."
            )
    first, second = (entry_of(each.engine).formats[0] in _BORROWING for each in sources)
    if first and not second:
        description = describe(sources[0], EngineSettings(offline=offline))
        sources = sources if description and description.pre_tokenizer else sources[::-1]
    return tuple(each.spec for each in sources), notes


def _on_its_own_engine(source: Source, offline: bool) -> Source:
    formats = entry_of(source.engine).formats
    found = sniff(source.path) if len(formats) > 1 and source.path and source.path.is_file() else None
    if (own := found or (formats[0] if len(formats) == 1 else None)) not in TOKENIZER_FORMATS:
        raise TokequivError(
            f"{source.spec}: it has no tokenizer file to read, so nothing can be proved of it. "
            "`tokequiv check` searches it for differences."
        )
    engine = native_engine(own)
    if engine == source.engine and not source.release:
        return source
    return resolve(f"{engine}:{source.location}", offline=offline)


def _spot_check(check: Checker) -> None:
    """A wrong proof is the worst that can happen, so the engines get a chance to contradict it."""
    sides = (check.reference, *(each.pair.candidate for each in check.comparisons))
    added = (token.content for side in sides for token in side.own_description.added)
    texts = in_contexts(islice(dict.fromkeys(added), _SPOT_CHECKED_TOKENS))
    texts += tuple(entry.text for entry in shipped("hazards"))
    check.encodes_alike(texts, parse_special=EITHER)
    check.encodes_alike(["", "a"], add_special=True)


def run_proof(options: AuditOptions) -> tuple[Report, Argument | None]:
    """The verdict is `agree` if proved, `differ` with a witness, and else `incomplete`."""
    with Audit(replace(options, engines=(), strict=True, no_cache=True), proving=True) as audit:
        try:
            audit.start()
            audit.load()
            for comparison in audit.comparisons.values():
                audit.run("proof", try_proof)
                audit.run("spot_check", _spot_check)
                if not (comparison.files_are_proved or witness_of(comparison) or audit.errors):
                    _log.info("Not proved. Searching for a witness.")
                    run_cases(audit, _SEARCHING_CASES)
                if witness_of(comparison):
                    audit.run(ORDINARY, lambda check: check.ordinary_texts_alike(shipped("prose")))
        except TokequivError as error:
            audit.errors.append(str(error))
        return conclude(audit), next((each.argument for each in audit.comparisons.values()), None)
