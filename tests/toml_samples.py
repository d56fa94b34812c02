"""Accept and survey files that use every key, and what must hold of any text given as one."""

import contextlib
import re

from hypothesis import strategies as st

from tokequiv.errors import TokequivError
from tokequiv.excuse.accepted import entry_digest, trigger_of
from tokequiv.formats.accept_file import parse_entries
from tokequiv.formats.survey_file import parse_models
from tokequiv.survey.job import Job
from tokequiv.survey.rows import folder_name

ENTRY = 'version = 1\n[[difference]]\nid = "1"\ncandidate = "spm"\nkey = "k"\n'
ENTRY_2 = 'version = 2\n[[difference]]\nid = "1"\ncandidate = "spm"\nwitness = { text = "a" }\n'
ACCEPT_FILES = [
    ENTRY + rest
    for rest in (
        'witness = { text = "a\\u0085" }\noptions = { add_special = true }\nactual = "12"\nreason = "r"\n'
        'trigger.code_points = ["U+0085", "U+2000..U+200A"]\ntrigger.needs = { encode = ["add_special"] }\n',
        'witness = { ids = [1, 2], prompt = [3] }\nkind = "crash"\nstage = "decoder"\ncause = "c"\n'
        'trigger.ids = ["1..3", "7"]\ntrigger.id_runs = [[1, 2]]\ntrigger.inputs = ["ab"]\n',
        "witness = { text = 'aaaaa' }\ntrigger.strings = ['ab']\n"
        "trigger.patterns = ['(?<![a-c])(?P<keep>[a-c]{4})[a-c]{96,}', '\\d[\\p{L}]b']\n",
        """witness = { conversation = '{"messages": [{"role": "user", "content": "a"}], "tools": null}' }\n"""
        'trigger.features = ["tools"]\n',
        'witness = { pair = ["a", "b"] }\ntrigger = { experiment = "nfc" }\n',
        'witness = { role = "eos", spelling = "</s>" }\n',
    )
] + [
    ENTRY_2
    + 'shows = { reference = ["a"], candidate = "error" }\nordinary_texts = { tried = 2, differ = 1 }\n'
    "trigger.patterns = ['\\A[ a]{2,}\\Z']\n"
    'probes = { version = 1, model = "m", entry = "e", answers = ["ab", "-"] }\n',
    ENTRY_2 + 'trigger.features = [{ kind = "stop-missing", id = 7 }, { kind = "chat-edit", '
    'needs = ["padded:user", "tools"], lost = "a", gained = "", reordered = false }]\n',
]


@st.composite
def damaged(draw, samples):
    """A sample with one value swapped for another of any type, or with a few characters replaced."""
    text = draw(st.sampled_from(samples))
    if draw(st.booleans()):
        start, end = draw(st.sampled_from([each.span() for each in re.finditer("(?<== ).*", text)]))
        values = ("[]", "{}", '""', '[""]', "[[]]", "[1]", "-1", "1e99", "true", "2020-01-01", '"\\u0000"')
        return text[:start] + draw(st.sampled_from(values)) + text[end:]
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(st.text(max_size=2)) + text[start + draw(st.integers(0, 3)) :]


def use_or_refuse_accept_file(text):
    """An entry that is read can be used: nothing later may raise."""
    entries = []
    with contextlib.suppress(TokequivError):
        entries = parse_entries(text, "accept.toml")
    for entry in entries:
        trigger = trigger_of(entry)
        trigger.taken_from("aaaaa 1ab\x85")
        trigger.taken_from((1, 2, 3))
        trigger.pattern_examples()
        entry_digest(entry)


SURVEY_FILES = [
    'version = 1\n[[model]]\nsources = "demo"\n',
    'version = 1\nprofile = "quick"\nseed = 3\ntimeout = 1.5\nstrict = true\nengines = ["spm"]\n'
    '[[model]]\nname = "a"\nsources = ["a/b", "cmd:./c {model}"]\ndepends = ["c"]\ncache-key = "1"\n'
    '[[model]]\nname = "../B\\u0000"\nsources = ["~/d"]\naccept = "e.toml"\ncorpus = "f"\noffline = false\n'
    "llama-lib = 'C:\\g'\njs-package = 'h'\n",
]


def use_or_refuse_survey_file(text):
    """A model that is read suits an audit, survives the trip to a worker, and has a folder."""
    models = []
    with contextlib.suppress(TokequivError):
        models = parse_models(text, "survey.toml")
    for model in models:
        job = Job(model)
        assert Job.from_json(job.to_json()) == job
        assert job.audit_options().sources
        assert re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,63}", folder_name(model.name))
    assert len({folder_name(model.name) for model in models}) == len(models)
