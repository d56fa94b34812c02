"""`tokequiv convert`: write a tokenizer in another format, then audit the result against its source."""

import argparse
import json
import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tokequiv.adapters.base import Source
from tokequiv.adapters.completion import Completed, check_pre, complete
from tokequiv.adapters.locate.location import local_path
from tokequiv.adapters.locate.sniff import SIDE_FILES
from tokequiv.adapters.locate.spec import engine_named, without_release
from tokequiv.adapters.sources import resolve
from tokequiv.adapters.table import ENGINES, entry_of
from tokequiv.audit.options import ENGINE_OPTIONS, AuditOptions, declare, options_from
from tokequiv.audit.progress import showing_progress
from tokequiv.cli.check import audit_aloud, declare_verbose
from tokequiv.compare.structure import digest
from tokequiv.errors import TokequivError
from tokequiv.explain.pre_names import matching_pre_names
from tokequiv.formats.description import Description
from tokequiv.formats.files import cache_dir, sha256_of, write_text
from tokequiv.formats.format_2 import FORMAT_2
from tokequiv.formats.rwkv import is_longest_match
from tokequiv.formats.write_gguf import write_gguf
from tokequiv.formats.write_tokenizer_json import files_written, write_tokenizer_json
from tokequiv.inputs.corpora import check_corpus
from tokequiv.report.escape import one_line, plain, visible
from tokequiv.report.model import EXIT_STATUS
from tokequiv.report.write import prepare_report_dir

_JSON, _GGUF = "tokenizer.json", "gguf"
_FORMATS = {".json": _JSON, ".gguf": _GGUF}
_OF_THE_OUTPUT = {
    "proved": "The output is proved to encode every text as the source does.",
    "undecided": "It is undecided whether the output encodes every text as the source does.",
    "refuted": "The output does not encode every text as the source does.",
}
_EDGES = {"none": (), "bos": ("bos",), "eos": ("eos",), "both": ("bos", "eos")}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="[engine[@VERSION]:]location")
    add("--out", type=local_path, required=True, metavar="FILE", help="tokenizer.json, or NAME.gguf")
    add("--force", action="store_true", help="replace existing files, the config included")
    add(
        "--stages-from", metavar="SOURCE", help="take the stages that the source does not store from this one"
    )
    add(
        "--pre", metavar="NAME", help="llama.cpp's name for the splits: for a GGUF, or a source that has none"
    )
    add("--add-special", choices=_EDGES, help="whether BOS and EOS are added, where the source does not say")
    add(
        "--format",
        choices=("1.0", FORMAT_2),
        help="of a tokenizer.json (default: 1.0, which every runtime reads)",
    )
    add("--merges-as-strings", action="store_true", help='write merges as "a b", for older loaders')
    add("--embed-json", action="store_true", help="put the whole tokenizer.json into the GGUF")
    add("--engines", default="", metavar="A,B", help="further engines to audit the result in: llamacpp, js")
    audit = ("profile", "seed", "corpus", "accept", "update-accepted", "strict", "report-dir", "no-cache")
    declare_verbose(parser)
    declare(add, (*audit, *ENGINE_OPTIONS))


def run(arguments: argparse.Namespace) -> int:
    out: Path = arguments.out
    target = _format_of(arguments)
    outputs = [f"{engine}:{out}" for engine in _engines(target, arguments.engines)]
    options = replace(options_from(arguments, ()), engines=None)
    for path in options.corpus:
        check_corpus(path)
    if options.report_dir:
        prepare_report_dir(options.report_dir)
    with showing_progress():
        source = resolve(arguments.source, offline=options.offline)
        completed = complete(
            source,
            stages_from=arguments.stages_from,
            pre=arguments.pre,
            edges=_EDGES.get(arguments.add_special),
            offline=options.offline,
        )
    description, witness = completed.description, None
    if arguments.pre and not completed.borrowed and not (target == _GGUF and description.byte_level):
        raise TokequivError(f"{source.spec}: --pre has no effect on this conversion. Leave it out.")
    files = files_written(description, out) if target == _JSON else [out]
    _check_replaceable(files, source, arguments.force)
    if target == _JSON:
        write_tokenizer_json(
            description,
            out,
            merges_as_strings=arguments.merges_as_strings,
            format_2=arguments.format == FORMAT_2,
        )
    else:
        pre, witness = (arguments.pre, None) if arguments.pre else _choose_pre(description)
        write_gguf(description, out, pre=pre, embed_json=arguments.embed_json)
    _say(f"Wrote {', '.join(map(str, files))}.")
    if "post-processor" in description.unstored and not description.post_processor:
        _say(
            "The source does not say whether BOS or EOS is added, so none is written. --add-special says it."
        )
    sources = _in_order(source, completed, outputs, target)
    return _audit(replace(options, sources=sources), witness, verbose=arguments.verbose)


def _say(sentence: str) -> None:
    print(plain(sentence), flush=True)


def _format_of(arguments: argparse.Namespace) -> str:
    out = arguments.out
    target = _FORMATS.get(out.suffix.lower())
    if target is None or out.name.lower() in (*SIDE_FILES, "vocab.json", "tekken.json"):
        raise TokequivError(f"{out}: the name implies no format to write. Use tokenizer.json or NAME.gguf.")
    for flag, wanted in (("format", _JSON), ("merges_as_strings", _JSON), ("embed_json", _GGUF)):
        if getattr(arguments, flag) and target != wanted:
            raise TokequivError(f"{out}: --{flag.replace('_', '-')} is for a {wanted}. Leave it out.")
    if arguments.merges_as_strings and arguments.format == FORMAT_2:
        raise TokequivError(f"{out}: format 2.0 has merges only as pairs. Leave --merges-as-strings out.")
    if arguments.pre:
        check_pre(arguments.pre)
    return target


def _engines(target: str, further: str) -> list[str]:
    """The engine that does just what the file says, then those that were asked for."""
    able = [name for name, entry in ENGINES.items() if target in entry.formats]
    named = [engine_named(name.strip()) for name in further.split(",") if name.strip()]
    for name in map(without_release, named):
        if name in ENGINES and name not in able:
            raise TokequivError(f"--engines: {name} does not load a {target}. These do: {', '.join(able)}.")
    return list(dict.fromkeys([*(name for name in able if entry_of(name).literal), *named]))


def _check_replaceable(files: list[Path], source: Source, force: bool) -> None:
    taken = [path for path in files if os.path.exists(path)]  # noqa: PTH110 (Path's raises without permission)
    for path in taken:
        if not path.is_file():
            raise TokequivError(f"{path}: this is a folder or a device. Choose another place.")
        if source.path and path.samefile(source.path):
            raise TokequivError(f"{path}: this is the source, which the audit needs. Choose another name.")
    if taken and not force:
        raise TokequivError(
            f"{', '.join(map(str, taken))}: already there, so nothing was written. "
            "Choose another folder, or add --force to replace."
        )


def _choose_pre(description: Description) -> tuple[str | None, str | None]:
    """The name to write, and a text that it gets wrong, if no name is right."""
    if is_longest_match(description):
        return None, None
    choice = matching_pre_names(description)
    if not choice.names:
        _say(
            f"No tokenizer.ggml.pre splits text as this tokenizer does. The nearest, {choice.nearest}, "
            f'is written; it differs on "{visible(choice.witness or "")}".'
        )
        return choice.nearest, choice.witness
    if description.byte_level:
        _say(f"tokenizer.ggml.pre is {choice.names[0]}, which splits text as this tokenizer does.")
    return choice.names[0], None


def _in_order(source: Source, completed: Completed, outputs: list[str], target: str) -> tuple[str, ...]:
    """The audit's sources. One that cannot run alone follows a tokenizer.json that lends it the stages."""
    if not completed.borrowed:
        return source.spec, *outputs
    if target == _JSON:
        return outputs[0], source.spec, *outputs[1:]
    assert source.path
    description = completed.description
    stages = (description.normalizer, description.pre_tokenizer, description.post_processor)
    # In the cache, so that the findings' commands still replay after this run.
    lender = cache_dir() / "converted" / digest([sha256_of(source.path), source.spec, stages]) / _JSON
    write_tokenizer_json(description, lender)
    return str(lender), source.spec, *outputs


def _audit(options: AuditOptions, witness: str | None, *, verbose: bool) -> int:
    with TemporaryDirectory(prefix="tokequiv-") as scratch:
        if witness:
            write_text(corpus := Path(scratch, "witness.jsonl"), json.dumps({"text": witness}))
            options = replace(options, corpus=[*options.corpus, corpus])
        report = audit_aloud(options, verbose=verbose)
    if proofs := [each.proof for each in report.sources if each.proof]:
        # With borrowed stages, the source and the output are both candidates, and both must be proved.
        worst = max(proofs, key=lambda each: list(_OF_THE_OUTPUT).index(each.result))
        why = "" if worst.result == "proved" else f" {one_line(worst.reason)}"
        _say(_OF_THE_OUTPUT[worst.result] + why)
    return EXIT_STATUS[report.verdict]
