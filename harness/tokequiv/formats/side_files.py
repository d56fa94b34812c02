"""What the config files beside a tokenizer say about special tokens and chat."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, zip_longest
from pathlib import Path
from typing import Any

from tokequiv.errors import TokequivError
from tokequiv.formats.description import Description, Serving
from tokequiv.formats.files import read_json, read_text, sibling
from tokequiv.formats.limits import MAX_TOKENS

TOKENIZER_CONFIG = "tokenizer_config.json"
TOKENS_MAP = "special_tokens_map.json"
MODEL_CONFIG = "config.json"
GENERATION_CONFIG = "generation_config.json"
ROLES = ("bos", "eos", "unk", "pad", "sep", "cls", "mask")
_TEMPLATE_FILE = "chat_template.jinja"
_QUOTED = 30
_TEXT_CONFIGS = ("text_config", "llm_config", "language_config", "decoder")


def read_side_file(folder: Path | None, name: str) -> dict[str, Any]:
    """A JSON object, empty when the file is not there."""
    if (path := sibling(folder, name)) is None:
        return {}
    data = read_json(path)
    if not isinstance(data, dict):
        raise TokequivError(f"{path}: the JSON is not an object. Correct it, or download it again.")
    return data


def _malformed(folder: Path | None, name: str, key: str, expected: str) -> TokequivError:
    return TokequivError(f'{sibling(folder, name)}: "{key}" is not {expected}. Correct it, or remove it.')


def content_of(token: object) -> str | None:
    """The text of a token that is given as a string or as {"content": ...}."""
    content = token.get("content") if isinstance(token, dict) else token
    return content if isinstance(content, str) else None


def listed_tokens(folder: Path | None) -> dict[int, dict[str, Any]]:
    """Added tokens by id: "content", and the flags where tokenizer_config.json has them."""
    listed: dict[int, dict[str, Any]] = {}
    for content, index in read_side_file(folder, "added_tokens.json").items():
        if type(index) is not int or index < 0:
            raise _malformed(folder, "added_tokens.json", content, "an id")
        listed[index] = {"content": content}
    decoder = read_side_file(folder, TOKENIZER_CONFIG).get("added_tokens_decoder") or {}
    if not isinstance(decoder, dict) or not all(
        key.isdecimal() and isinstance(entry, dict) and content_of(entry) is not None
        for key, entry in decoder.items()
    ):
        raise _malformed(folder, TOKENIZER_CONFIG, "added_tokens_decoder", "a table of tokens by id")
    return listed | {int(key): entry for key, entry in decoder.items()}


@dataclass(frozen=True)
class _Claims:
    """What each file says, by file and then by role. The file that transformers goes by comes first."""

    names: Mapping[str, Mapping[str, str]]
    numbers: Mapping[str, Mapping[str, list[int]]]
    listed: Mapping[str, int]

    def name(self, role: str) -> tuple[str, str] | None:
        return next(((file, said[role]) for file, said in self.names.items() if role in said), None)

    def ids(self, role: str) -> list[tuple[str, list[int]]]:
        return [(file, said[role]) for file, said in self.numbers.items() if role in said]


def _names(folder: Path | None, file: str, data: Mapping[str, Any]) -> dict[str, str]:
    names = {}
    for role in ROLES:
        if token := data.get(f"{role}_token"):
            if (content := content_of(token)) is None:
                raise _malformed(folder, file, f"{role}_token", "a token's text")
            names[role] = content
    return names


def _sections(folder: Path | None, file: str) -> list[dict[str, Any]]:
    """A multimodal model has those of its text in a part of its config."""
    data = read_side_file(folder, file)
    return [data, *(data[key] for key in _TEXT_CONFIGS if isinstance(data.get(key), dict))]


def vocab_size(folder: Path | None) -> int:
    """The number of ids that the model can emit; 0 where its config does not say."""
    sizes = (section.get("vocab_size") for section in _sections(folder, MODEL_CONFIG))
    return min(next((size for size in sizes if type(size) is int), 0), MAX_TOKENS)


def _numbers(folder: Path | None, file: str) -> dict[str, list[int]]:
    sections = _sections(folder, file)
    numbers = {}
    for role in ("bos", "eos", "pad"):
        key = f"{role}_token_id"
        value: Any = next((section[key] for section in sections if section.get(key) is not None), [])
        ids = value if isinstance(value, list) else [value]
        if not all(type(index) is int for index in ids):
            raise _malformed(folder, file, key, "an id or a list of ids")
        if ids := [index for index in ids if index >= 0]:  # -1 stands for "none"
            numbers[role] = ids
    return numbers


def _read_claims(folder: Path | None) -> _Claims:
    named = {file: read_side_file(folder, file) for file in (TOKENIZER_CONFIG, TOKENS_MAP)}
    if "added_tokens_decoder" not in named[TOKENIZER_CONFIG]:  # in old folders the map wins
        named = dict(reversed(named.items()))
    return _Claims(
        names={file: _names(folder, file, data) for file, data in named.items()},
        numbers={file: _numbers(folder, file) for file in (GENERATION_CONFIG, MODEL_CONFIG)},
        listed={entry["content"]: index for index, entry in listed_tokens(folder).items()},
    )


def read_serving(folder: Path | None, description: Description) -> Serving:
    """The folder's word, over what the description's own file says."""
    return _serving(folder, description, _read_claims(folder))


def read_renumbered_serving(folder: Path | None, description: Description) -> Serving:
    """The same for a model whose ids transformers may renumber (XLM-R): if it does, only names count."""
    claims = _read_claims(folder)
    own_bos = description.serving.special_ids.get("bos")
    other_bos = own_bos is not None and any(own_bos not in ids for _, ids in claims.ids("bos"))
    if other_bos or _moved(claims, description):
        claims = _Claims({f: _known(said, description) for f, said in claims.names.items()}, {}, {})
    return _serving(folder, description, claims)


def _known(names: Mapping[str, str], description: Description) -> dict[str, str]:
    return {role: name for role, name in names.items() if name in description.ids}


def _moved(claims: _Claims, description: Description) -> list[str]:
    return [
        content
        for content, index in claims.listed.items()
        if content in description.ids and description.pieces[index : index + 1] != [content]
    ]


def _id_of(name: str, claims: _Claims, description: Description) -> int | None:
    return description.ids.get(name, claims.listed.get(name))


def _serving(folder: Path | None, description: Description, claims: _Claims) -> Serving:
    special_ids = dict(description.serving.special_ids)
    for role in ROLES:
        if (named := claims.name(role)) and (index := _id_of(named[1], claims, description)) is not None:
            special_ids[role] = index
        # Qwen says "bos_token": null, and has a bos_token_id in config.json all the same.
        elif (stated := claims.ids(role)) and (role == "eos" or not any(claims.names.values())):
            special_ids.setdefault(role, stated[0][1][0])
    stop_ids = {index for _, ids in claims.ids("eos")[:1] for index in ids}
    if "eos" in special_ids and (stop_ids or claims.name("eos")):
        stop_ids.add(special_ids["eos"])
    by_file = _templates_by_file(folder)
    return Serving(
        special_ids=special_ids,
        stop_ids=frozenset(stop_ids) or None,
        chat_templates=next(iter(by_file.values()), {} if sibling(folder, TOKENIZER_CONFIG) else None),
        contradictions=(*_contradictions(claims, description), *_template_contradictions(by_file)),
    )


def _contradictions(claims: _Claims, description: Description) -> Iterator[str]:
    config, tokens_map = claims.names[TOKENIZER_CONFIG], claims.names[TOKENS_MAP]
    for role in ROLES:
        if role in config and role in tokens_map and config[role] != tokens_map[role]:
            yield (
                f"{TOKENIZER_CONFIG} says that {role}_token is {config[role]!r}, "
                f"but {TOKENS_MAP} says {tokens_map[role]!r}."
            )
    for role in ("bos", "eos"):
        yield from _id_contradictions(role, claims, description)
    if moved := _moved(claims, description):
        yield (
            f"{TOKENIZER_CONFIG} or added_tokens.json gives {moved[0]!r} the id {claims.listed[moved[0]]}, "
            f"but the vocabulary gives it {description.ids[moved[0]]} (tokens that differ: {len(moved)})."
        )


def _id_contradictions(role: str, claims: _Claims, description: Description) -> Iterator[str]:
    """generation_config.json may add stop ids to those of the other files, but not leave one out."""
    stated = claims.ids(role)
    named_id = None
    if named := claims.name(role):
        named_id = _id_of(named[1], claims, description)
        says = f"{named[0]} says that {role}_token is {named[1]!r}"
        if named_id is None:
            yield f"{says}, which the vocabulary lacks."
        elif stated and named_id not in stated[0][1]:
            yield f"{says} (id {named_id}), but {stated[0][0]} has {role}_token_id {stated[0][1]}."
    if role != "eos" or not stated:
        return
    (file, ids), *others = stated
    for other, other_ids in others:
        if set(other_ids) - {*ids, named_id}:
            yield f"{other} has eos_token_id {other_ids}, but {file} has {ids}."
    size = max([len(description.pieces), *(index + 1 for index in claims.listed.values())])
    if max(ids) >= size:
        yield f"{file} has eos_token_id {max(ids)}, but the vocabulary ends at id {size - 1}."


def _templates_by_file(folder: Path | None) -> dict[str, dict[str, str]]:
    """In the order of AutoTokenizer, which goes by the first alone. Only processors read the last."""
    if folder is None:
        return {}
    paths = {path.stem: path for path in sorted(folder.glob("additional_chat_templates/*.jinja"))}
    if default := sibling(folder, _TEMPLATE_FILE):
        paths["default"] = default
    found = {_TEMPLATE_FILE: {name: read_text(path).replace("\r\n", "\n") for name, path in paths.items()}}
    for file in (TOKENIZER_CONFIG, "chat_template.json"):
        if (templates := _by_name(read_side_file(folder, file).get("chat_template") or [])) is None:
            raise _malformed(folder, file, "chat_template", "a template or a list of named templates")
        found[file] = templates
    return {file: templates for file, templates in found.items() if templates}


def template_notes(folder: Path | None) -> tuple[str, ...]:
    if list(_templates_by_file(folder)) != ["chat_template.json"]:
        return ()
    return (
        "Its chat template is only in chat_template.json, which processors read and AutoTokenizer does not.",
    )


def _template_contradictions(by_file: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
    """Jinja reads all line ends alike, and drops the one that ends a template."""
    for (file, ours), (other, theirs) in combinations(by_file.items(), 2):
        for name in sorted(ours.keys() & theirs.keys()):
            first, second = (re.sub("\r\n?", "\n", each[name]).removesuffix("\n") for each in (ours, theirs))
            if first != second:
                at = next(at for at, (a, b) in enumerate(zip_longest(first, second)) if a != b)
                which = "chat template" if name == "default" else f"chat template {name!r}"
                yield (
                    f"the {which} has {first[at : at + _QUOTED]!r} in {file} "
                    f"where it has {second[at : at + _QUOTED]!r} in {other}."
                )


def _by_name(value: Any) -> dict[str, str] | None:
    if isinstance(value, str):
        return {"default": value}
    try:
        pairs = value.items() if isinstance(value, dict) else [(e["name"], e["template"]) for e in value]
    except (KeyError, TypeError):
        return None
    return dict(pairs) if all(isinstance(part, str) for pair in pairs for part in pair) else None
