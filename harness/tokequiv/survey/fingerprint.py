"""One digest of everything that an audit's result depends on."""

from collections.abc import Sequence
from dataclasses import asdict

from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.adapters.fingerprint import harness_digests, is_black_box, source_digests, tree_digest
from tokequiv.adapters.locate.location import local_path
from tokequiv.errors import TokequivError
from tokequiv.survey.job import Job
from tokequiv.survey.rows import digest_of


def settings_digest(job: Job) -> str:
    """The part that needs no worker. A model's name is not in it, and changes no result."""
    return digest_of([job.model.sources, job.model.options, job.accepted])


def fingerprint(job: Job, sources: Sequence[Source]) -> str:
    """Raises TokequivError, with the reason, where no digest can stand for the result."""
    model, options = job.model, job.audit_options()
    black_boxes = [source.id for source in sources if is_black_box(source)]
    if black_boxes and not (model.depends or model.cache_key):
        raise TokequivError(f"nothing tells which build {black_boxes[0]} is; set `depends` or `cache-key`")
    settings = EngineSettings(options.llama_lib, options.js_package, options.offline)
    try:
        parts = [
            settings_digest(job),
            model.cache_key if black_boxes else None,
            [tree_digest(path) for path in (*options.corpus, *map(local_path, model.depends))],
            [(asdict(source), source_digests(source, settings)) for source in sources],
            harness_digests(),
        ]
    except OSError as error:
        raise TokequivError(f"{error.filename} cannot be read ({error.strerror})") from None
    return digest_of(parts)
