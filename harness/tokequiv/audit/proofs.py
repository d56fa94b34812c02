"""The proof in an audit: the prover argues, the engines try its leads, and the two give the result."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from tokequiv.adapters.table import native_engine
from tokequiv.audit.caches import cache_of_proof
from tokequiv.audit.checker import EITHER, Checker
from tokequiv.audit.comparison import Comparison
from tokequiv.compare.judges.pair import stores_layout
from tokequiv.compare.ledger import Heading, Line
from tokequiv.compare.outcome import Outcome
from tokequiv.compare.pair import Pair
from tokequiv.compare.side import Side
from tokequiv.formats.cache import Cache
from tokequiv.inputs import serving
from tokequiv.inputs.corpora import shipped
from tokequiv.ops.as_saved import AsSaved
from tokequiv.ops.encode import Encode
from tokequiv.ops.pair import EncodePair
from tokequiv.prove.argument import Argument, Clock, Ruling, UndecidedError
from tokequiv.prove.prover import argue
from tokequiv.prove.tokenizer_file import TokenizerFile
from tokequiv.report.excerpt import value
from tokequiv.report.model import COVERED_BY_PROOF, Proof

_DIFFERING = (Heading.DIFFERS, Heading.ACCEPTED, Heading.TOLERATED)
_ALL_OPTIONS = [Encode(add, parse) for add in EITHER for parse in (True, False)]


def try_proof(check: Checker) -> None:
    for checker, comparison in check.each():
        ledger, pair = comparison.ledger, comparison.pair
        if not (pair.reference.description and pair.candidate.description):
            ledger.skip(check.name, "one side has no file to read")
            continue
        comparison.argument = argument = _argued(pair, check.cache)
        for gap in argument.gaps:
            before = ledger.count(*_DIFFERING, check=check.name)
            _follow(checker, gap, argument, pair)
            if ledger.count(*_DIFFERING, check=check.name) > before:
                comparison.shown_gaps.add(gap.stage)
        if not argument.gaps:
            ledger.expect(check.name, 1)
            ledger.book(Line(check.name, "describe", Heading.AGREED))
        elif not ledger.compared(check.name):
            ledger.skip(check.name, "the prover could not decide, and had no text to suggest")


def _argued(pair: Pair, cache: Cache) -> Argument:
    files = [
        TokenizerFile(side.id, side.own_description, side.source.path, _stores_pairs(side))
        for side in (pair.reference, pair.candidate)
    ]
    try:
        cache = cache_of_proof(cache, files)
        argument: Argument | None = cache.read(Argument)
        if not argument:
            argument = argue(files[0], files[1], clock := Clock())
            with suppress(UndecidedError):
                clock.check()  # an argument that ran out of time may end on another day
                cache.write(argument)
    except Exception as error:  # a runtime may load steps that tokenizers would refuse
        return Argument((Ruling("unknown", False, f"The prover failed ({type(error).__name__}: {error})."),))
    return argument


def _stores_pairs(side: Side) -> bool:
    return stores_layout(side) and side.own_description.format != "sentencepiece"


def _follow(check: Checker, gap: Ruling, argument: Argument, pair: Pair) -> None:
    around = gap.stage == "post-processor"
    parsing = EITHER if gap.stage == "added-tokens" else True
    check.encodes_alike(gap.leads, add_special=EITHER if around else False, parse_special=parsing)
    if around and EncodePair.name in argument.operations:
        check.ask([EncodePair()], [EncodePair.plainest])
    if around and AsSaved.name in argument.operations:
        check.ask([AsSaved(add_special=True)], serving.texts_around(pair.candidate.own_description.saved))


def witness_of(comparison: Comparison) -> Outcome | None:
    """A difference between the two engines that falls under the claim."""
    operations = comparison.argument.operations if comparison.argument else (Encode.name,)
    return next(filter(None, map(comparison.first_differences.get, operations)), None)


def covers_the_engines(comparison: Comparison) -> bool:
    """A proof of the files says nothing of a runtime, or of another release."""
    return comparison.files_are_proved and comparison.pair.runs_on_one_library and not witness_of(comparison)


def unproved(check: Checker) -> Checker:
    """For a sweep over the model's tokens or merges, which adds nothing to a proof of the engines."""
    proved = [each for each in check.comparisons if covers_the_engines(each)]
    for comparison in proved:
        comparison.ledger.skip(check.name, COVERED_BY_PROOF)
    return replace(check, candidates=[each for each in check.candidates if each not in proved])


def contradiction(comparison: Comparison) -> str | None:
    witness = comparison.first_differences.get(Encode.name)
    if not (witness and not witness.failure and comparison.files_are_proved):
        return None
    if not comparison.pair.runs_on_one_library:
        return None
    return (
        f"{comparison.pair.candidate.source.spec}: its file was proved to encode as the reference's does, "
        f"and yet tokenizers gives other ids for {value(witness.input)}. "
        "This is a fault of tokequiv's own; please report it."
    )


def proof_of(comparison: Comparison, *, at_once: bool) -> Proof | None:
    """None for a candidate with no file. `at_once` starts no engine."""
    pair, argument = comparison.pair, comparison.argument
    if not pair.candidate.description:
        return None
    if not pair.reference.description:
        return Proof("undecided", "The reference has no file to read.")
    if contradiction(comparison):
        return Proof("undecided", "An engine contradicts the proof, which is a fault of tokequiv's own.")
    native = _is_native(pair.reference) and _is_native(pair.candidate)
    witness = witness_of(comparison)
    # A format's own library says what its file means, so it overrules our reading. A failure is its code's.
    if argument and not argument.gaps and not (native and witness and not witness.failure):
        reasons = (f"{each.stage}: {each.reason}" for each in argument.rulings)
        return Proof("proved", " ".join([*reasons, *argument.assumptions]))
    reasons = (f"{gap.stage}: {gap.reason}" for gap in (argument.gaps if argument else ()))
    if not native:
        witness = None
        with comparison.explaining():
            witness = (
                None if at_once or not (argument or comparison.stopped) else _witness_in_the_files(comparison)
            )
    if witness:
        return Proof("refuted", " ".join([f"The files differ on {value(witness.input)}.", *reasons]))
    return Proof("undecided", " ".join(reasons) or "No proof was tried.")


def _is_native(side: Side) -> bool:
    return side.source.engine == native_engine(side.own_description.format) and not side.source.release


def _witness_in_the_files(comparison: Comparison) -> Outcome | None:
    """What a runtime answers says nothing of its file, so the format's own engine is asked."""
    texts = [
        each.example.input for each in comparison.evidence.values() if isinstance(each.example.op, Encode)
    ]
    texts += [lead for gap in (comparison.argument.gaps if comparison.argument else ()) for lead in gap.leads]
    texts += [entry.text for entry in shipped("hazards")]
    with ExitStack() as stack:
        sides = []
        for side in (comparison.pair.reference, comparison.pair.candidate):
            engine = native_engine(side.own_description.format)
            sides.append(
                Side(replace(side.source, engine=engine, release=None), side.settings, side.runner.timeout)
            )
            sides[-1].specials = side.specials
            stack.enter_context(closing(sides[-1].runner))
        for side in sides:
            side.runner.started.result()
        differing = (each for op in _ALL_OPTIONS for each in Pair(*sides).answered(op, texts) if each.differs)
        return min(differing, key=lambda each: len(each.input), default=None)


def unsettled(comparison: Comparison) -> Iterator[str]:
    """A sentence for each difference between the files that was neither shown nor proved harmless."""
    if not (argument := comparison.argument):
        return
    shown = {cause.stage for cause in comparison.evidence} | comparison.shown_gaps
    differences = [each for each in comparison.pair.differences if not each.combined]
    for gap in argument.gaps:
        if gap.stage not in shown:
            yield from [each.sentence for each in differences if each.stage == gap.stage] or [gap.reason]
    if "decoder" not in shown:
        yield from (each.sentence for each in differences if each.stage == "decoder")
