"""The keys of an audit's cache: what its inputs, its proofs and its reference's answers depend on."""

from collections.abc import Sequence

from tokequiv.adapters.fingerprint import (
    file_digest,
    harness_digests,
    is_black_box,
    source_digests,
    written_since,
)
from tokequiv.audit.options import AuditOptions
from tokequiv.compare.side import Side
from tokequiv.errors import TokequivError
from tokequiv.formats.cache import NO_CACHE, Cache
from tokequiv.prove.tokenizer_file import TokenizerFile


def cache_of_audit(options: AuditOptions) -> Cache:
    """Everything depends on the code that made it. Inputs and proofs add the descriptions they are of."""
    try:
        return NO_CACHE if options.no_cache else Cache.of_audits().under(harness_digests())
    except (OSError, TokequivError):
        return NO_CACHE


def cache_of_proof(cache: Cache, files: Sequence[TokenizerFile]) -> Cache:
    """The prover reads a file itself, to tell a copy and for the digits of scores."""
    if not cache.folder:
        return NO_CACHE
    digests = [file_digest(each.path) if each.path and each.path.is_file() else None for each in files]
    return cache.under("proof", [(each.name, each.description, each.stores_pairs) for each in files], digests)


def cache_of_answers(cache: Cache, reference: Side, options: AuditOptions, started_ns: int) -> Cache:
    """Each answer is found by its input. The options only keep one run from displacing another's answers."""
    source = reference.source
    if not cache.folder or is_black_box(source) or reference.recording:
        return NO_CACHE
    try:
        digests = source_digests(source, reference.settings)
        if written_since(source, started_ns):  # the engine may have loaded another file than was hashed
            return NO_CACHE
    except (OSError, TokequivError):
        return NO_CACHE
    engine = source.engine, source.location, str(source.path), reference.runner.version
    corpora = [str(path) for path in options.corpus]
    return cache.under("answers", engine, digests, options.profile, options.seed, corpora)
