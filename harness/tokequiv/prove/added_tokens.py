"""Added tokens are equal when their tables are, apart from two things that no text can show.

They are found in two passes, the leftmost and longest first: those without the flag `normalized` in the
text as it is, and then the others in what is left, once it is normalized. Where there is no normalizer, the
pass matters only to tokens that compete for a character, or that look at their neighbours.

Where special tokens are not parsed, they are still found and then passed over. So they matter only if they
can hide another added token.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import combinations

from tokequiv.compare.structure import some
from tokequiv.formats.description import AddedToken
from tokequiv.prove.alphabet import engine
from tokequiv.prove.argument import MOST_LEADS, Clock, Ruling
from tokequiv.prove.tokenizer_file import TokenizerFile

_STAGE = "added-tokens"
_CONTEXTS = ("{}", "a{}a", "a {} a", "{0}{0}")


def acting(file: TokenizerFile, *, parsing: bool) -> list[AddedToken]:
    return [token for token in file.description.added if token.content and (parsing or not token.special)]


def in_contexts(contents: Iterable[str]) -> tuple[str, ...]:
    return tuple(context.format(content) for content in contents for context in _CONTEXTS)


def compare_added_tokens(ours: TokenizerFile, theirs: TokenizerFile, clock: Clock) -> Ruling:
    files = ours, theirs
    parsing = ours.parses_specials and theirs.parses_specials
    tables = [{token.content: token for token in acting(each, parsing=parsing)} for each in files]
    changed = [text for text in tables[0] | tables[1] if tables[0].get(text) != tables[1].get(text)]
    if changed and not _only_the_pass_differs(files, tables, changed, clock):
        changed.sort(key=lambda text: _same_but_for_the_pass(tables[0].get(text), tables[1].get(text)))
        return _gap(f"The files differ on the added token {some(changed)}.", changed)
    if not _listed_alike(ours, theirs):
        for file in files:
            if doubt := _doubt_about_ids(file) or (None if parsing else _doubt_unparsed(file, clock)):
                return _gap(doubt, [*tables[0], *(token.content for token in file.description.added)])
    for file in files:
        if twins := _alike_once_normalized(file):
            return _gap(
                f"In {file.name}, the added token {some(twins)} is normalized to another or to nothing.",
                twins,
            )
    reason = f"The tables are the same ({len(tables[0]):,})" if tables[0] else "Neither has one that acts"
    if changed:
        reason += ', but for the flag "normalized", which has no effect here'
    return Ruling(_STAGE, True, reason + ".")


def _gap(reason: str, contents: Sequence[str]) -> Ruling:
    return Ruling(_STAGE, False, reason, in_contexts(list(dict.fromkeys(contents))[:MOST_LEADS]))


def _listed_alike(ours: TokenizerFile, theirs: TokenizerFile) -> bool:
    """Then whatever one library makes of the list, it makes of both."""
    first, second = ours.description, theirs.description
    same_list = first.format == second.format and tuple(first.added) == tuple(second.added)
    return (
        same_list
        and (len(first.tokens), len(ours.vocabulary)) == (len(second.tokens), len(theirs.vocabulary))
        and all(
            ours.vocabulary.get(token.content) == theirs.vocabulary.get(token.content)
            for token in first.added
        )
    )


def _doubt_about_ids(file: TokenizerFile) -> str | None:
    """tokenizers goes by the model's id, or counts on from the model's size, whatever a token declares."""
    added, vocabulary = acting(file, parsing=True), file.vocabulary
    if len({token.content for token in added}) < len(added) or len({each.id for each in added}) < len(added):
        return f"{file.name} lists an added token, or its id, twice."
    outside = [token for token in added if token.content not in vocabulary]
    size = len(file.description.tokens)
    moved = [token for token in added if vocabulary.get(token.content, token.id) != token.id]
    if file.description.format == "tokenizer.json":
        moved += [each for at, each in enumerate(outside, size) if each.id != at or len(vocabulary) < size]
    if moved:
        return f"tokenizers may not keep the id that {file.name} gives {some([t.content for t in moved])}."
    return None


def _alike_once_normalized(file: TokenizerFile) -> list[str]:
    """Which of two such tokens tokenizers finds changes from one load to the next."""
    contents = [token.content for token in acting(file, parsing=True) if token.normalized]
    patterns = engine().normalizer(file.description.normalizer)(contents) if contents else []
    counts = Counter(patterns)
    return [text for text, each in zip(contents, patterns, strict=True) if counts[each] > 1 or not each]


def _doubt_unparsed(file: TokenizerFile, clock: Clock) -> str | None:
    """Against sentencepiece, which finds its user-defined pieces in one pass over the normalized text."""
    description = file.description
    plain = acting(file, parsing=False)
    special = [token for token in description.added if token.special]
    if _overlap([t.content for t in plain], [t.content for t in special], clock) or (
        description.normalizer and all(any(t.normalized for t in each) for each in (plain, special))
    ):
        return f"In {file.name}, a special token may hide another added token."
    if file.parses_specials or not plain:
        return None
    raw, normalized = ([t.content for t in plain if t.normalized == flag] for flag in (False, True))
    if any(step["type"] == "Precompiled" for step in description.normalizer) or _overlap(
        raw, normalized, clock
    ):
        return f"sentencepiece may find the user-defined pieces of {file.name} where tokenizers does not."
    return None


def _same_but_for_the_pass(ours: AddedToken | None, theirs: AddedToken | None) -> bool:
    return bool(ours and theirs and replace(ours, normalized=theirs.normalized) == theirs)


def _only_the_pass_differs(
    files: Sequence[TokenizerFile], tables: Sequence[dict[str, AddedToken]], changed: list[str], clock: Clock
) -> bool:
    ours, theirs = tables
    if any(each.description.normalizer for each in files) or ours.keys() != theirs.keys():
        return False
    if not all(_same_but_for_the_pass(ours[text], theirs[text]) for text in changed):
        return False
    groups = defaultdict(list)
    for text, token in ours.items():
        groups[token.normalized, theirs[text].normalized].append(text)
    strips = any(token.lstrip or token.rstrip for token in ours.values())
    looks_around = any(t.single_word or (strips and text != text.strip()) for text, t in ours.items())
    return len(groups) == 1 or not (
        looks_around or any(_overlap(*two, clock) for two in combinations(groups.values(), 2))
    )


def _overlap(first: Collection[str], second: Collection[str], clock: Clock) -> bool:
    """Whether a token of each can share a character of some text."""

    def starts_inside(outer: Collection[str], inner: Collection[str]) -> bool:
        by_initial = defaultdict(list)
        for text in filter(None, inner):
            by_initial[text[0]].append(text)
        for text in outer:
            for at, char in enumerate(text):
                if rivals := by_initial.get(char):
                    clock.check()
                    if text.startswith(tuple(rivals), at) or any(r.startswith(text[at:]) for r in rivals):
                        return True
        return False

    return starts_inside(first, second) or starts_inside(second, first)
