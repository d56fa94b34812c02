"""`js`: transformers.js in one Node process, on the line protocol."""

import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

from tokequiv.adapters.base import EngineSettings, Source
from tokequiv.adapters.cmd import ProtocolEngine
from tokequiv.adapters.hf import with_side_files
from tokequiv.adapters.js_package import find_bundle, version_beside
from tokequiv.adapters.tokenizer_loading import format_2_refusal
from tokequiv.errors import EngineMissingError, TokequivError
from tokequiv.formats.description import Description
from tokequiv.formats.files import read_json, read_text, sibling
from tokequiv.formats.format_2 import is_format_2
from tokequiv.formats.tokenizer_json import read_tokenizer_json
from tokequiv.ops.chat import Chat
from tokequiv.ops.encode import Encode
from tokequiv.ops.operation import Op

_RUNNER = Path(__file__).with_name("js_runner.mjs")
_IN_FORMAT_2: dict[str, Any] = {
    **dict.fromkeys(("truncation", "padding", "normalizer", "pre_tokenizer", "decoder")),
    "version": "2.0",
    "added_tokens": [],
    "piece_normalizer": {"type": "PrefixSpace"},
    "post_processor": {
        "type": "TemplateProcessing",
        "single": [{"ids": [2]}, {"seq": "A"}],
        "pair": [{"seq": "A"}, {"seq": "B"}],
    },
    "model": {"type": "BPE", "byte_level": True, "vocab": {"Ġ": 0, "a": 1, "b": 2}, "merges": []},
}


class JsEngine(ProtocolEngine):
    def __init__(self, source: Source, settings: EngineSettings) -> None:
        super().__init__(source, settings)
        assert source.path
        node = shutil.which("node")
        if not node:
            raise EngineMissingError(
                "transformers.js needs Node, and there is no `node` on PATH. "
                "Install Node 18 or later (https://nodejs.org)."
            )
        tokenizer = read_text(source.path).replace("\n", " ")
        config_file = sibling(source.folder, "tokenizer_config.json")
        config = read_json(config_file) if config_file else {}
        if source.release:
            bundle = source.release.path
        else:
            bundle, note = find_bundle(settings)
            self.notes = (note,)
        command = [node, str(_RUNNER), str(bundle)]
        if is_format_2(tokenizer) and not self._reads_format_2(command):
            raise format_2_refusal(source.path, "this transformers.js")
        self.start(command, f"{tokenizer}\n{json.dumps(config)}\n".encode())
        self.version = self.version or (source.release.version if source.release else version_beside(bundle))
        self._has_template = bool(config.get("chat_template"))
        if not self._has_template and sibling(source.folder, "chat_template.jinja"):
            self.notes += (
                "Its tokenizer does not read chat_template.jinja, so that was passed as an option.",
            )

    def _reads_format_2(self, command: Sequence[str]) -> bool:
        """Tried on a small file: a release that does not know the format may load it and give wrong ids."""
        try:
            self.start(command, f"{json.dumps(_IN_FORMAT_2)}\n{{}}\n".encode())
        except TokequivError:
            return False
        with closing(self):
            return self.answer(Encode(add_special=True), ["a"]) == [[2, 0, 1]]

    def failed_start(self, error: Exception) -> str:
        way_out = "Check the file, or try another --js-package."
        if "split is not a function" in str(error):
            way_out = "Old releases need merges as `tokequiv convert --merges-as-strings` writes them."
        return f"transformers.js does not load it. {way_out}\n{error}"

    @classmethod
    def describe(cls, source: Source, settings: EngineSettings) -> Description:
        """It keeps the ids that added tokens declare."""
        assert source.path
        return with_side_files(read_tokenizer_json(source.path), source.folder)

    def send(self, op: Op, inputs: Sequence[Any], **fields: Any) -> list[Any]:
        if isinstance(op, Chat):
            from tokequiv.adapters.chat_template import CLOCK

            fields = {"templates": self._templates, "clock": CLOCK.isoformat()}
        return super().send(op, inputs, **fields)

    @cached_property
    def _templates(self) -> Mapping[str, str] | None:
        """Those in files of their own; None where it has the config's."""
        if self._has_template:
            return None
        templates = self.describe(self.source, self.settings).serving.chat_templates
        if not templates:
            raise NotImplementedError("it has no chat template")
        return dict(templates)
