"""Which patches are worth trying on a witness, and in what order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain

from tokequiv.compare.judges.table import Judges
from tokequiv.compare.outcome import Outcome
from tokequiv.formats.accept_file import experiment_name
from tokequiv.inputs import unicode
from tokequiv.ops.encode import Encode
from tokequiv.patches.dated_normalizers import CandidateNfkc, dated_normalizer_suspects
from tokequiv.patches.patch import Patch, adopting
from tokequiv.patches.split_suspects import class_suspects, is_recent
from tokequiv.patches.suspects import (
    affix_suspect,
    character_suspects,
    id_suspects,
    unigram_special_suspect,
    unmerged_suspect,
    usual_suspects,
)

_FEW_CHARACTERS = 3
"""A witness that is longer is not about a single ASCII character, so none is tried on it."""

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
    def _usual(self) -> list[Patch]:
        return usual_suspects(self.description, self._nfkc)

    @cached_property
    def _specials_hidden(self) -> list[Patch]:
        return list(unigram_special_suspect(self.description)) if self.description else []

    def named(self, key: str, witness: Outcome, residue: Residue) -> Patch | None:
        """The patch that an accept file names."""
        groups = self.proposals(witness, residue, key)
        return next(
            (patch for patch in chain.from_iterable(groups) if experiment_name(patch.key) == key), None
        )

    def proposals(self, witness: Outcome, residue: Residue, hint: str = "") -> Iterator[list[Patch]]:
        """Groups of patches; one from an earlier group is preferred to all later ones."""
        text, description = witness.input if isinstance(witness.op, Encode) else "", self.description
        yield from ([patch] for patch, combined in self._from_files if not combined)
        spelled = unicode.normalize("NFKC", text)
        if description and any(each.special and each.content in spelled for each in description.added):
            yield self._specials_hidden
        yield [patch for patch in self._usual if patch.reference_at_fault]
        yield [
            *self._affixes(witness, residue),
            *(patch for patch in self._usual if not patch.reference_at_fault),
        ]
        if description and any(map(is_recent, text)):  # after those, since a lost normal form fits here too
            yield list(dated_normalizer_suspects(self.pair.reference, description, witness))
        yield from ([patch] for patch, combined in self._from_files if combined)
        if description and isinstance(witness.op, Encode) and witness.kind == "mismatch":
            yield list(id_suspects(witness.expected, witness.actual, description.unk_id))
        if hint or len(text) <= _FEW_CHARACTERS:
            yield [*character_suspects(text + hint), *(class_suspects(text + hint) if description else ())]
        if (recording := self.pair.reference.recording) and recording.unmerged:
            yield [unmerged_suspect(recording.unmerged)]

    def _affixes(self, witness: Outcome, residue: Residue) -> Iterable[Patch]:
        if not isinstance(witness.op, Encode) or witness.input not in ("", Encode.plainest):
            return ()
        both = residue(
            [self.pair.ask(Encode(add_special=add), [Encode.plainest])[0] for add in (False, True)]
        )
        return affix_suspect([each.expected for each in both], [each.actual for each in both])
