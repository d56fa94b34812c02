"""Which named patches are worth trying on a witness, and in what order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from tokequiv.compare.judges.table import Judges
from tokequiv.compare.outcome import Outcome
from tokequiv.formats.accept_file import experiment_name
from tokequiv.inputs import unicode
from tokequiv.ops.encode import Encode
from tokequiv.patches import library_ways, suspects
from tokequiv.patches.dated_normalizers import (
    DATED_MARKS,
    CandidateNfkc,
    dated_marks_suspects,
    dated_normalizer_suspects,
)
from tokequiv.patches.dated_splits import is_recent
from tokequiv.patches.patch import Patch, adopting
from tokequiv.patches.stored_names import stored_suspects

Residue = Callable[[Sequence[Outcome]], list[Outcome]]
"""It gives outcomes as they are with the patches that are known already."""


class Catalogue:
    def __init__(self, judges: Judges) -> None:
        self.pair = judges.pair
        self.description = self.pair.described[0]
        self._nfkc = CandidateNfkc(judges)

    @cached_property
    def _from_files(self) -> list[tuple[Patch, bool]]:
        return [(adopting(each), each.combined) for each in self.pair.differences]

    @cached_property
    def _between_formats(self) -> list[Patch]:
        patches = list(library_ways.denormalizer_suspect(*self.pair.described))
        if self.description and self.pair.reference.literal:
            patches += library_ways.declared_ids_suspect(self.description)
        return patches

    @cached_property
    def _usual(self) -> list[Patch]:
        of_charsmaps = (
            library_ways.charsmap_suspects(self.description, self._nfkc) if self.description else ()
        )
        return [*of_charsmaps, *suspects.usual_suspects(self.description)]

    @cached_property
    def _specials_hidden(self) -> list[Patch]:
        return list(library_ways.unigram_special_suspect(self.description)) if self.description else []

    @cached_property
    def _dated_marks(self) -> list[Patch]:
        return list(dated_marks_suspects(self.description)) if self.description else []

    def named(self, key: str, witness: Outcome, residue: Residue) -> Patch | None:
        """The patch that an accept file names."""
        patches = chain.from_iterable(self.proposals(witness, residue, key))
        return next((patch for patch in patches if experiment_name(patch.key) == key), None)

    def proposals(self, witness: Outcome, residue: Residue, hint: str = "") -> Iterator[list[Patch]]:
        """Every named patch, in groups; one from an earlier group is preferred to all later ones."""
        yield from self.documented(witness)
        yield self.settings(witness, residue) + self.pre_tokenizers
        yield from self.last_resorts(witness)
        if hint.startswith(DATED_MARKS):  # the witness may be of another category that has grown
            yield self._dated_marks
        yield from stored_suspects(self.description, witness, hint)
        if (recording := self.pair.reference.recording) and recording.unmerged:
            yield [suspects.unmerged_suspect(recording.unmerged)]

    def documented(self, witness: Outcome) -> Iterator[list[Patch]]:
        """What the two files show, and the known defects of the reference's library."""
        text, description = witness.input if isinstance(witness.op, Encode) else "", self.description
        yield self._between_formats
        yield from ([patch] for patch, combined in self._from_files if not combined)
        spelled = unicode.normalize("NFKC", text)
        if description and any(each.special and each.content in spelled for each in description.added):
            yield self._specials_hidden
        yield [patch for patch in self._usual if patch.reference_at_fault]

    def settings(self, witness: Outcome, residue: Residue) -> list[Patch]:
        usual = (patch for patch in self._usual if not patch.reference_at_fault)
        return [*self._affixes(witness, residue), *usual]

    @cached_property
    def pre_tokenizers(self) -> list[Patch]:
        return list(suspects.known_pre_tokenizers(self.description)) if self.description else []

    def last_resorts(self, witness: Outcome) -> Iterator[list[Patch]]:
        """They come after the settings, since a lost normal form or one lost step fits these too."""
        if self.description and isinstance(witness.op, Encode) and any(map(is_recent, set(witness.input))):
            yield list(dated_normalizer_suspects(self.pair.reference, self.description, witness))
        if isinstance(witness.op, Encode) and any(unicode.category(c)[0] == "M" for c in set(witness.input)):
            yield self._dated_marks
        yield from ([patch] for patch, combined in self._from_files if combined)

    def _affixes(self, witness: Outcome, residue: Residue) -> Iterable[Patch]:
        if not isinstance(witness.op, Encode) or witness.input not in ("", Encode.plainest):
            return ()
        both = residue(
            [self.pair.ask(Encode(add_special=add), [Encode.plainest])[0] for add in (False, True)]
        )
        return suspects.affix_suspect([each.expected for each in both], [each.actual for each in both])
