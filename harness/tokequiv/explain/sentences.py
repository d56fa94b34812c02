"""The one place in which a fitted change becomes words."""

from collections.abc import Sequence
from itertools import chain

from tokequiv.explain.families import united
from tokequiv.explain.length_fits import NO_LIMIT
from tokequiv.explain.phrases import Phrases, listed, quoted, token_name, token_names
from tokequiv.explain.split_fits import LIKE
from tokequiv.formats.description import Description
from tokequiv.inputs import unicode
from tokequiv.patches import changes
from tokequiv.patches.changes import AnyChange
from tokequiv.patches.fitted import OF_IDS
from tokequiv.patches.members import CHARACTERS, Members, codes_in
from tokequiv.patches.models import ALGORITHMS, vocabulary_of
from tokequiv.patches.patched_reference import PatchedReference
from tokequiv.patches.pattern import Slot
from tokequiv.patches.rewrites import ACTIONS, ARITHMETIC, SPARING

_NAMED, _SAMPLED, _INLINE = 4, 2000, 70
_SITES = {
    "text": "before encoding",
    "encoded": "in the ids that it gives",
    "ids": "in the ids to decode",
    "pieces": "in the pieces to decode",
    "decoded": "in decoded text",
}
_EDITS = {
    "lost": "lacked the alternative {old}",
    "part lost": "lacked the part {old}",
    "look-around lost": "lacked the look-around {old}",
    "look-around": "had the look-around {new} for {old}, which fails at the end of the text",
    "space": "let {old} take a leading space",
    "order": "tried its alternatives in the order {new}, not {old}",
    "case kept": "matched {old} in lower case only",
    "case unmixed": "matched {old} only in all lower or all upper case",
    "case ignored": "matched the contractions {old} in either case",
    "bound": "had {new} in the place of {old}",
    "from the right": "grouped {old} from the right of a run, not from the left",
    "not after": "did not match {old} after {slot}",
    "not before": "did not match {old} before {slot}",
    "not at the end": "did not match {old} at the end of the text",
    "not at the start": "did not match {old} at the start of the text",
    "apostrophe": "took {slot} for the apostrophe of a contraction too",
    "class wider": "had a class {old} that matches {slot} too",
    "class narrower": "had a class {old} that does not match {slot}",
    "wider": "let the {old} at offset {at} match {slot} too",
    "narrower": "did not let the {old} at offset {at} match {slot}",
}
_LIMITS = {
    "lost": "keeps only the first {size} of {what}",
    "start lost": "keeps only the last {size} of {what}",
    "lost but for specials": "truncates {what} to {size}, closing specials included",
    "all lost": "gives nothing for {what} of more than {size}",
    "unknown": "gives the unknown token for {what} of more than {size}",
}
_AT_INVALID = {
    "marked end": "stops decoding at the first bytes that are not UTF-8, and ends the text with U+FFFD",
    "end": "stops decoding at the first bytes that are not UTF-8",
    "all lost": "decodes to nothing where any bytes are not UTF-8",
}
_LIMITED = {
    "text": "a text",
    "encoded": "an encoding",
    "ids": "the ids to decode",
    "decoded": "a decoded text",
}
_LIMITED |= {"word": "a word", "piece": "a token's text when decoding"}


class Sentences:
    def __init__(self, patched: PatchedReference, description: Description | None) -> None:
        self._patched, self._description = patched, description

    def of(self, start: str, parts: Sequence[AnyChange]) -> str:
        """`start` is the sentence of the named patch that the parts extend, if there is one."""
        parts, by_site = united(parts), dict[str, list[str]]()
        for each in parts[:_NAMED]:
            site = _SITES[each.site] if isinstance(each, changes.Rewrite) else ""
            clause = _clause(each, self._description) + self._contrast(each) + _options(each)
            by_site.setdefault(site, []).append(clause)
        sentences = [start] * bool(start)
        for site, clauses in by_site.items():
            subject = f"{site}{', ' * bool(site)}{'it also' if sentences else 'the candidate'}"
            sentences.append(f"{subject[0].upper()}{subject[1:]} {'; it '.join(dict.fromkeys(clauses))}.")
        more = [f"It does {len(parts) - _NAMED} more of the kind."] * (len(parts) > _NAMED)
        return " ".join(sentences + more)

    def _contrast(self, change: AnyChange) -> str:
        """For characters that are left as they are, what the reference's normalizer does to them."""
        if not (
            isinstance(change, changes.Rewrite) and change.action in SPARING and self._patched.description
        ):
            return ""
        ranges = CHARACTERS.ranges(change.pattern.match[0].members)
        codes = list(codes_in(ranges))
        chars = list(map(chr, {*codes[:: 1 + len(codes) // _SAMPLED], *chain(*ranges)}))
        normalize = self._patched.stepwise.normalizer(self._patched.description.normalizer)
        results = (each.partition("0")[2].rpartition("0")[0] for each in normalize([f"0{c}0" for c in chars]))
        changed = [_verb(char, new) for char, new in zip(chars, results, strict=True) if new != char]
        if not (verbs := sorted(set(changed))):
            return ""
        what = listed(verbs) if len(verbs) <= 2 else "does not"
        return f", where the reference's normalizer {what if len(changed) == len(chars) else 'changes some'}"


def _verb(old: str, new: str) -> str:
    if not new.strip(" ▁"):
        return "makes a space of it" if new else "drops it"
    if new[0] == new[-1] == " ":
        return "puts spaces around it"
    return (
        "lower-cases it"
        if new == old.lower()
        else "decomposes it"
        if unicode.normalize("NFD", old) == new
        else "rewrites it"
    )


def _options(change: AnyChange) -> str:
    """That special tokens are parsed goes without saying."""
    only = (each for each in change.only if each != ("parse_special", True))
    return "".join(f", with {name}={str(on).lower()}" for name, on in only)


def _clause(change: AnyChange, description: Description | None) -> str:
    text = Phrases(description)
    match change:
        case changes.Rewrite():
            return _of_rewrite(change, description)
        case changes.Cut():
            return _of_cut(change, text)
        case changes.Reclass():
            what, like = text.members(change.members), _class_of(change, description)
            return (
                f"splits {what} as {like}"
                if len(what) < _INLINE
                else f"splits each of these as {like}: {what}"
            )
        case changes.RegexEdit():
            old, new = (f"`{each.strip('|')}`" for each in (change.old, change.new))
            slot = text.members(change.slot.members) if change.slot else ""
            if change.edit.startswith("not ") and "'s|" in old:
                return f"does not match a contraction ({old}) {change.edit[4:]} {slot}".rstrip()
            return "splits text as if its pattern " + _EDITS[change.edit].format(
                old=old, new=new, slot=slot, at=change.at
            )
        case changes.Limit():
            return _of_limit(change, description)
        case changes.Chunks():
            what = {"text": "encodes a text", "ids": "decodes", "word": "cuts a long word"}[change.site]
            if change.size == 1 and change.site == "ids":
                return "decodes each id alone, and joins the texts"
            if change.at_least:
                return (
                    f"{what} in chunks, each ending at the first place {change.seam} "
                    f"past {change.size:,} {change.unit}, and works on each alone"
                )
            seam = f", each ending at the last place {change.seam}" if change.seam else ""
            size = f"{'up to ' * bool(seam)}{change.size:,} {change.unit}"
            return f"{what} in chunks of {size}{seam}, and works on each alone"
        case changes.Padding():
            size = f"{'a multiple of ' * change.multiple}{change.size:,} ids"
            return f"pads its ids with {token_name(change.filler, description)} to {size}"
        case changes.Charset(site="word"):
            return f"turns words into bytes as {change.name}, and not as UTF-8"
        case changes.Charset():
            if change.name == "ASCII":
                return "never joins bytes into characters when decoding: each byte above 0x7F becomes U+FFFD"
            return f"reads the bytes that tokens spell as {change.name} when decoding, and not as UTF-8"
        case changes.Invalid():
            return _AT_INVALID[change.how]
        case changes.Blank(empty=True):
            return f"gives {token_names(change.ids, description)} for the empty text"
        case changes.Blank():
            return (
                f"gives {token_names(change.ids, description)} for a text, or a stretch beside added tokens, "
                "that normalizes and splits to nothing"
            )
    return _of_model(change, description)


def _of_rewrite(change: changes.Rewrite, description: Description | None) -> str:
    phrases = Phrases(description, of_ids=change.site in OF_IDS)
    if change.action in ARITHMETIC:
        values = f"{change.values[0]:,}"
    elif change.site in OF_IDS:
        values = token_names(change.values, description)
    else:
        values = quoted("".join(map(chr, change.values)))
    pattern, context = change.pattern, phrases.context(change.pattern)
    is_whole = pattern.before == pattern.after == (Slot(edge=True),)
    if not pattern.match and is_whole:
        return f"puts {values} where there would be nothing at all"
    if not pattern.match:
        return f"inserts {values} {context}"
    if change.action == "swap":
        values = listed((token_name(each, description) for each in change.values), "and")
    did = ACTIONS[change.action].phrase.format(phrases.row(pattern.match), values)
    if change.action == "first" and len(pattern.match) == 1:
        did = f"collapses {phrases.row(pattern.match)} into one"
    size = abs(change.values[0]) if change.action in ARITHMETIC else 0
    if size >= 0x100 and size.bit_count() == 1 and (change.action == "wrap" or change.values[0] < 0):
        did += f", as if it held ids in {size.bit_length() - 1} {'signed ' * (change.action == 'shift')}bits"
    return did + (
        " where there is nothing else" if is_whole else f" where that stands {context}" * bool(context)
    )


def _of_cut(change: changes.Cut, text: Phrases) -> str:
    side, context = {"around": "before and after"}.get(change.side, change.side), text.context(change.pattern)
    place = f"{side} {text.row(change.pattern.match)}" + f" that stands {context}" * bool(context)
    if change.side == "instead":
        what = text.row(change.pattern.match) + f" that stands {context}" * bool(context)
        return f"loses {what} in splitting the text, and cuts there"
    if change.manner == "afresh":
        return f"starts afresh {place}, encoding each part as a text of its own"
    return f"makes a further cut {place}"


def _class_of(change: changes.Reclass, description: Description | None) -> str:
    if description and not description.byte_level and change.like == "q":
        return "part of a word, like a letter"
    return LIKE.get(change.like, quoted(change.like))


def _of_limit(change: changes.Limit, description: Description | None) -> str:
    ours = description.model_options.get("max_input_chars_per_word") if description else None
    contrast = f", where the reference gives up past {ours} characters" * bool(ours and change.site == "word")
    if change.size == NO_LIMIT:
        return f"cuts a word of any length that was tried into pieces{contrast}"
    return (
        _LIMITS[change.past].format(size=f"{change.size:,} {change.unit}", what=_LIMITED[change.site])
        + contrast
    )


def _of_model(change: AnyChange, description: Description | None) -> str:
    assert description
    match change:
        case changes.Algorithm():
            return ALGORITHMS[change.name].phrase
        case changes.Lacking():
            what = Phrases(description, of_ids=True).members(change.members)
            one = change.members == Members.of(list(codes_in(change.members.plus))[:1])
            merges = " or the merge that makes it" if one else " or their merges"
            lacked = ("that token" if one else "those") + merges * bool(description.merges)
            return f"never gives {what}, as if it lacked {lacked}"
        case changes.Flag():
            ids = list(codes_in(change.members.plus))
            named = [token_name(each, description) for each in ids[:_NAMED]]
            what = listed(named + [f"{len(ids) - _NAMED:,} more"] * (len(ids) > _NAMED), "and")
            if change.name == "listed":
                return f"does not take {what} for {'added tokens' if ids[1:] else 'an added token'}"
            value = f"{change.name} = {str(change.value).lower()}"
            return f"acts as if the added token{'s' * (len(ids) > 1)} {what} had {value}"
        case changes.Merges(how="cut"):
            return f"lacks every merge from rank {vocabulary_of(description).ranks[change.merge]:,} on"
        case changes.Merges():
            ranks = vocabulary_of(description).ranks
            own, other = (
                f"{quoted(' '.join(each))} (rank {ranks[each]:,})" if each else ""
                for each in (change.merge, change.other)
            )
            places = {
                "first": "before every rival that was tried",
                "last": "after every rival that was tried",
            }
            place = places.get(change.how, f"{change.how.replace('swapped', 'before')} {other}")
            return (
                f"lacks the merge {own}"
                if change.how == "lost"
                else f"applies the merge {own} out of order, {place}"
            )
        case changes.Score():
            way = "higher" if change.by > 0 else "lower"
            return f"gives {token_name(change.token, description)} a {way} score than the reference does"
    raise AssertionError(listed([repr(change)]))
