"""Reports to render: real defects with the real engines' answers, and one that is hostile throughout."""

from dataclasses import fields, is_dataclass, replace
from functools import cache

import real
from tokequiv.report.finding import Finding, Impact
from tokequiv.report.model import Check, Report, Share, SourceReport, StaleEntry

HOSTILE = (
    "<script>document.title='harmed'</script><img src=x> | `a` ``` \x1b[31m\n::error::boom\r\n  ::warning::w"
    " ##[error]e \x00\x85\u202e\ud800\uffff ]]> [link](https://example.com) @someone $(false) '\" \\"
)
PLAIN = {"add_special": False, "parse_special": True}
CHECKS = [
    *(
        "vocabulary",
        "added tokens",
        "stop tokens",
        "prose",
        "code",
        "hazards",
        "emoji",
        "zwj",
        "cjk",
        "marks",
    ),
    *("whitespace", "digits", "controls", "special text", "mixtures", "every token", "every merge"),
    *("code points", "every byte", "long runs", "decode each id", "decode random ids", "decode shuffled"),
    *("decode text", "round trip", "cross round trip", "other spellings", "chat", "stream", "pair"),
]


def finding(name, candidate, cause, witness, expected, actual, **rest):
    usual = {"status": "new", "op": "encode", "kind": "mismatch", "stage": "unknown", "count": 17}
    given = {**usual, "options": PLAIN, **rest}
    replay = ("tokequiv", "show", "hf:t5", f"{candidate}:t5", "--text", witness.get("text", ""))
    return Finding(
        name,
        candidate,
        cause=cause,
        witness=witness,
        expected=expected,
        actual=actual,
        replay=replay,
        **given,
    )


@cache
def t5_report():
    from sentencepiece import SentencePieceProcessor

    from bench.plain import Plain

    folder = real.model("t5")
    hf = Plain.from_file(folder / "tokenizer.json")
    spm = SentencePieceProcessor(model_file=str(folder / "spiece.model"))

    def spelled(side, ids):
        pieces = tuple(map(hf.native.id_to_token, ids))
        hexes = tuple(piece.replace("▁", " ").encode().hex() for piece in pieces)
        return {f"{side}_pieces": pieces, f"{side}_bytes": hexes}

    def encoding(name, cause, text, actual=None, candidate="spm", **rest):
        expected = hf.encode(text, add_special=False)
        actual = spm.encode(text) if actual is None else actual
        pieces = spelled("expected", expected) | spelled("actual", actual)
        return finding(name, candidate, cause, {"text": text}, expected, actual, **pieces, **rest)

    languages = {"Vietnamese": 37, "Korean": 22, "Hindi": 9, "French": 2, "English": 0, "German": 0}
    pair = hf.encoding(("yes", "no")).ids
    conversation = {"messages": [{"role": "user", "content": " Hi"}], "add_generation_prompt": True}
    findings = (
        encoding(
            "marks",
            "The `Precompiled` normalizer drops marks and does not compose.",
            "The ﬁ\u0301rst one",
            stage="normalizer",
            confidence="confirmed",
            fix="Put `NFKC` before `Precompiled` in tokenizer.json.",
            blame="hf is the odd one out: spm and js agree.",
            impact=tuple(Impact(name, 40, hit, 2000, 3 * hit) for name, hit in languages.items()),
            affected={"code_points": ("U+0300..U+036F", "U+1161..U+1175")},
            examples=({"text": "\u1112\u1161"},),
        ),
        encoding("nel", "U+0085 is whitespace only to the reference.", "\x85", candidate="js"),
        encoding(
            "split",
            "Its splits differ.",
            "an unbelievable tokenizer",
            spm.encode("an un believable tokenizer"),
        ),
        encoding("long", "A long run ends another way.", "see " + "a" * 1500 + "\x85"),
        finding(
            "bom",
            "js",
            "A BOM is dropped.",
            {"ids": [71, 2]},
            "A\ufeff",
            "A",
            op="decode",
            stage="decoder",
            options={"skip_special": False},
            **spelled("expected", [71, 2]),
        ),
        finding(
            "crash",
            "js",
            "It crashes on a long run.",
            {"text": " " * 26000},
            [],
            None,
            kind="crash",
            error="killed by SIGSEGV\nin unicode_regex_split",
        ),
        finding("hang", "js", "It hangs.", {"text": "ab" * 9000}, [9], None, kind="hang", op="roundtrip"),
        finding(
            "load",
            "js",
            "It refuses pairs.",
            {"spelling": "pairs", "text": "a"},
            [9],
            None,
            kind="error",
            op="load",
        ),
        finding("eos", "js", "It stops on another token.", {"role": "eos"}, 1, 0, op="stop", options={}),
        finding("vocab", "js", "A piece differs.", {"ids": [5]}, ".", ",", op="vocab", options={}),
        finding(
            "stream", "js", "A space is lost.", {"prompt": [71], "ids": [71]}, [" A"], ["A"], op="stream"
        ),
        finding(
            "chat", "js", "BOS is doubled.", {"conversation": conversation}, [0, 9], [0, 0, 9], op="chat"
        ),
        finding(
            "types",
            "js",
            "Type ids differ.",
            {"pair": ["yes", "no"]},
            {"ids": pair, "type_ids": [0, 0, 0, 0]},
            {"ids": pair, "type_ids": [0, 0, 1, 1]},
            op="pair",
            options={},
            **spelled("expected", pair),
            **spelled("actual", pair),
        ),
        encoding(
            "eos-text", "`</s>` is always special.", "</s>", status="accepted", reason="Reported upstream."
        ),
        encoding(
            "tie",
            "Both have the same score.",
            "*###",
            [1429, 4663, 30345],
            status="tolerated",
            rule="unigram-tie",
        ),
    )
    met = {
        ("marks", "spm"): "marks", ("hazards", "spm"): "marks", ("long runs", "spm"): "long",
        ("special text", "spm"): "eos-text", ("whitespace", "js"): "nel", ("decode each id", "js"): "bom",
    }  # fmt: skip

    def check(name, candidate):
        if (name, candidate) in met:
            return Check(name, candidate, "differ", 1200, findings=(met[name, candidate],))
        if candidate == "gguf":
            return Check(name, candidate, "agree", 1200)
        if candidate == "spm" and name in ("chat", "stream", "pair"):
            return Check(name, candidate, "not-checked", reason="sentencepiece only encodes and decodes")
        partly = "transformers.js always parses special tokens" if name == "special text" else None
        return Check(name, candidate, "agree", 1200, partly)

    files = {"hf": "tokenizer.json", "spm": "spiece.model", "js": "tokenizer.json", "gguf": "t5.gguf"}
    return Report(
        "differ",
        0,
        "default",
        tuple(
            SourceReport(
                name, f"{name}:google-t5/t5-small", name, "1.2.3", "ab" * 32, path=str(folder / file)
            )
            for name, file in files.items()
        ),
        tuple(check(name, candidate) for name in CHECKS for candidate in ("spm", "js", "gguf")),
        findings,
        {"tokens": Share(32000, 32100), "merges": Share(0, 0), "code_points": Share(40000, 159801)},
        (StaleEntry("old", "js", "The charsmap is approximated."),),
        seconds=7.9,
        tokequiv="0.1.0",
    )


def hostile(data):
    """Every free string with HOSTILE after it."""
    if is_dataclass(data):
        fixed = ("verdict", "status", "op", "kind", "stage", "confidence", "engine")
        free = [each for each in fields(data) if each.name not in fixed]
        given = {
            f.name: "" if getattr(data, f.name) is None and f.type == str | None else getattr(data, f.name)
            for f in free
        }
        return replace(data, **{name: hostile(value) for name, value in given.items()})
    if isinstance(data, dict):
        return {key: hostile(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return type(data)(map(hostile, data[:50]))
    return data + HOSTILE if isinstance(data, str) else data


@cache
def hostile_report():
    report = t5_report()
    sources = tuple(replace(source, notes=("",)) for source in report.sources)
    checks = tuple(check for check in report.checks if check.name in ("marks", "prose", "chat"))
    return hostile(replace(report, sources=sources, checks=checks, errors=("",)))
