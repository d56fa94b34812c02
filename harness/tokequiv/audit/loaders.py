"""What loading a file can change: each legal spelling of it, and the settings that are saved in it."""

from contextlib import ExitStack

from tokequiv.adapters.memory import OutOfMemoryError
from tokequiv.adapters.process import EngineHungError
from tokequiv.audit.checker import Checker
from tokequiv.compare.judges.load import NO_SPELLINGS
from tokequiv.compare.respelled import file_to_respell, load_failure, respelled
from tokequiv.compare.side import Side
from tokequiv.errors import TokequivError
from tokequiv.formats.respellings import SPELLINGS, read_document, respellings
from tokequiv.inputs import serving, vocabulary
from tokequiv.inputs.corpora import shipped
from tokequiv.inputs.plan import Plan
from tokequiv.ops.as_saved import AsSaved
from tokequiv.ops.encode import Encode
from tokequiv.ops.load import Load


def rescue(side: Side, error: TokequivError, cleanup: ExitStack) -> Side | None:
    """A loader that refused the reference's file, running on another spelling of it."""
    path = file_to_respell(side)
    # After a hang each try would take as long, and after a lack of memory each would fail.
    if path is None or isinstance(error, OutOfMemoryError) or isinstance(error.__context__, EngineHungError):
        return None
    for name, document in respellings(read_document(path)):
        with ExitStack() as attempt:
            if isinstance(other := attempt.enter_context(respelled(side, document)), Side):
                cleanup.push(attempt.pop_all())
                other.refused[SPELLINGS[name].opposite] = load_failure(side, error)
                note = f"It refuses the reference's file, so it was audited on one {SPELLINGS[name].what}."
                other.runner.notes += (note,)
                return other
    return None


def obey_saved_settings(check: Checker) -> None:
    for checker, comparison in check.each():
        description = comparison.pair.candidate.description
        if description and description.saved:
            checker.ask([AsSaved(), AsSaved(add_special=True)], serving.texts_around(description.saved))
        else:
            with comparison.guarded(check.name):
                comparison.replay_entries(check.name, AsSaved.name)  # they are stale now
            comparison.ledger.skip(check.name, "it has no file in which either is saved")


def load_each_spelling(check: Checker) -> None:
    description = check.reference.description
    texts = [Encode.plainest, *(entry.text for entry in shipped("hazards") + shipped("prose")[::8])]
    texts += [f"a {token.content} b" for token in (description.added if description else ())]
    texts += vocabulary.tokens_alone(Plan(description, "quick", check.options.seed))
    for checker, comparison in check.each():
        if (document := comparison.judges[Load.name].document) is None:
            comparison.ledger.skip(check.name, NO_SPELLINGS.why)
            continue
        for name, _ in respellings(document):
            if name not in comparison.pair.candidate.refused:
                checker.ask([Load()], [(name, text) for text in texts])
                checker.ask([Load(add_special=True)], [(name, Encode.plainest)])
        comparison.judges.close()
