"""Small changes to a parsed tokenizer.json, and the steps that they put in."""

import json
from collections.abc import Callable
from typing import Any

Spec = dict[str, Any]
Edit = Callable[[Spec], None]

GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN = LLAMA3.replace(r"\p{N}{1,3}", r"\p{N}")
_STEPS = {
    "normalizer": "normalizers",
    "pre_tokenizer": "pretokenizers",
    "decoder": "decoders",
    "post_processor": "processors",
}


def edited(text: str, edit: Edit, **style: Any) -> str:
    """The JSON text after the edit; `style` goes to `json.dumps`."""
    spec = json.loads(text)
    edit(spec)
    return json.dumps(spec, **{"ensure_ascii": False, **style})


def _place(spec: Spec, path: str) -> tuple[Any, Any]:
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("/"))
    node: Any = spec
    for key in parents:
        node = node[key]
    return node, last


def put(path: str, value: object) -> Edit:
    def edit(spec: Spec) -> None:
        node, key = _place(spec, path)
        node[key] = json.loads(json.dumps(value))  # a copy, since a later edit may change it

    return edit


def change(path: str, function: Callable[[Any], Any]) -> Edit:
    def edit(spec: Spec) -> None:
        node, key = _place(spec, path)
        node[key] = function(node[key])

    return edit


def drop(*paths: str) -> Edit:
    def edit(spec: Spec) -> None:
        for path in paths:
            node, key = _place(spec, path)
            del node[key]

    return edit


def chain(*edits: Edit) -> Edit:
    def edit(spec: Spec) -> None:
        for each in edits:
            each(spec)

    return edit


def step(name: str, **fields: object) -> Spec:
    return {"type": name, **fields}


def sequence(stage: str, *steps: Spec | None) -> Spec:
    return step("Sequence", **{_STEPS[stage]: [each for each in steps if each]})


def prepend(stage: str, *steps: Spec) -> Edit:
    return change(stage, lambda old: sequence(stage, *steps, old))


def append(stage: str, *steps: Spec) -> Edit:
    return change(stage, lambda old: sequence(stage, old, *steps))


def replace(pattern: str, content: str) -> Spec:
    return step("Replace", pattern={"Regex": pattern}, content=content)


def split(pattern: str, behavior: str = "Isolated") -> Spec:
    return step("Split", pattern={"Regex": pattern}, behavior=behavior, invert=False)


def metaspace(scheme: str, *, splits: bool = True) -> Spec:
    return step("Metaspace", replacement="▁", prepend_scheme=scheme, split=splits)


def byte_level(pattern: str) -> Spec:
    to_bytes = step("ByteLevel", add_prefix_space=False, trim_offsets=True, use_regex=False)
    return sequence("pre_tokenizer", split(pattern), to_bytes)


def use_pattern(pattern: str) -> Edit:
    return put("pre_tokenizer", byte_level(pattern))


def in_pattern(old: str, new: str) -> Edit:
    """Change the regex of a byte-level pipeline, be it ByteLevel's own or that of a Split."""

    def rewritten(stage: Spec) -> Spec:
        pattern = GPT2 if stage["type"] == "ByteLevel" else stage["pretokenizers"][0]["pattern"]["Regex"]
        if old not in pattern:
            raise ValueError(f"{old} is not in {pattern}")
        return byte_level(pattern.replace(old, new))

    return change("pre_tokenizer", rewritten)


def template(single: str, pair: str = "$A $B") -> Edit:
    """A TemplateProcessing from words such as `<s> $A`."""

    def parts(words: str) -> list[Spec]:
        return [
            {"Sequence" if word[0] == "$" else "SpecialToken": {"id": word.lstrip("$"), "type_id": 0}}
            for word in words.split()
        ]

    def edit(spec: Spec) -> None:
        ids = {token["content"]: token["id"] for token in spec["added_tokens"]}
        used = [word for word in f"{single} {pair}".split() if word[0] != "$"]
        specials = {word: {"id": word, "ids": [ids[word]], "tokens": [word]} for word in used}
        spec["post_processor"] = step(
            "TemplateProcessing", single=parts(single), pair=parts(pair), special_tokens=specials
        )

    return edit


def flag(content: str, **flags: bool) -> Edit:
    def edit(spec: Spec) -> None:
        next(token for token in spec["added_tokens"] if token["content"] == content).update(flags)

    return edit


def add_tokens(*contents: str, special: bool) -> Edit:
    """Further added tokens of a BPE or WordPiece file, with the id they have or else the next free one."""

    def edit(spec: Spec) -> None:
        vocab, added = spec["model"]["vocab"], spec["added_tokens"]
        flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        for content in contents:
            free = max(len(vocab), *(token["id"] + 1 for token in added))
            added.append({"id": vocab.get(content, free), "content": content, "special": special, **flags})

    return edit


def unlist(content: str) -> Edit:
    """The token is no longer an added token, though it stays in the vocabulary if it was there."""
    return change("added_tokens", lambda added: [each for each in added if each["content"] != content])


def rename(names: dict[str, str]) -> Edit:
    """Give ids other texts, in the vocabulary and among the added tokens."""

    def edit(spec: Spec) -> None:
        vocab = spec["model"]["vocab"]
        if isinstance(vocab, dict):
            spec["model"]["vocab"] = {names.get(piece, piece): number for piece, number in vocab.items()}
        else:
            spec["model"]["vocab"] = [[names.get(piece, piece), score] for piece, score in vocab]
        for token in spec["added_tokens"]:
            token["content"] = names.get(token["content"], token["content"])

    return edit


def swap_ids(first: str, second: str) -> Edit:
    """Two tokens trade ids. Each keeps its merges or its score."""

    def edit(spec: Spec) -> None:
        vocab = spec["model"]["vocab"]
        if isinstance(vocab, dict):
            vocab[first], vocab[second] = vocab[second], vocab[first]
        else:
            i, j = (index for index, (piece, _) in enumerate(vocab) if piece in (first, second))
            vocab[i], vocab[j] = vocab[j], vocab[i]

    return edit


def keep_merges(keep: Callable[[str], bool]) -> Edit:
    return change("model/merges", lambda merges: [merge for merge in merges if keep(merge)])


def remove_token(piece: str) -> Edit:
    """Take a token out of a BPE or WordPiece vocabulary, with every merge that needs it."""

    def edit(spec: Spec) -> None:
        del spec["model"]["vocab"][piece]
        if "merges" in spec["model"]:
            keep_merges(lambda merge: piece not in (merge.replace(" ", ""), *merge.split(" ")))(spec)

    return edit
