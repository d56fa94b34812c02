"""What the config files beside a tokenizer say about special tokens and chat."""

from pathlib import Path

from tokequiv.formats.description import Description, Serving


def read_serving(folder: Path | None, description: Description) -> Serving:
    return Serving()
