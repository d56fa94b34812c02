"""From source strings to running engines."""

from collections.abc import Sequence
from dataclasses import replace

from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.audit.options import AuditOptions
from tokequiv.compare.side import Side


def start_sides(sources: Sequence[Source], options: AuditOptions) -> list[Side]:
    """The reference first. The engines load in the background; the caller closes their runners."""
    settings = EngineSettings(options.llama_lib, options.js_package, options.offline)
    following = replace(settings, reference=sources[0])
    return [Side(source, following if at else settings, options.timeout) for at, source in enumerate(sources)]
