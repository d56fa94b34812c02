import itertools
import shutil

import pytest
from huggingface_hub import constants

import real
from loopback_hub import COMMIT, LoopbackHub
from source_files import write_byte_tokenizer, write_gguf
from tokequiv.adapters.base import EngineSettings
from tokequiv.adapters.locate import hub_repo, remote_gguf
from tokequiv.adapters.sources import resolve, resolve_all
from tokequiv.adapters.table import open_engine
from tokequiv.errors import TokequivError
from tokequiv.formats.gguf_metadata import read_metadata

FORTY_GB = 40 << 30
TOKEN = "hf_madeUpForThisTest"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    server = LoopbackHub(tmp_path / "hub")
    template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, server.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(remote_gguf, "_PAUSES", (0, 0, 0))
    monkeypatch.setattr(hub_repo, "_PAUSES", (0, 0))
    monkeypatch.setenv("TOKEQUIV_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.chdir(tmp_path)
    yield server
    server.stop()


@pytest.fixture
def repo(hub):
    folder = hub.root / "org" / "name"
    folder.mkdir(parents=True)
    return folder


def refusal(spec, **options):
    with pytest.raises(TokequivError) as caught:
        resolve(spec, **options)
    assert TOKEN not in str(caught.value)
    assert "secret" not in str(caught.value)
    return str(caught.value)


def test_only_tokenizer_and_config_files_are_fetched(hub, repo):
    write_byte_tokenizer(repo / "tokenizer.json")
    shutil.copy(real.model("t5") / "spiece.model", repo)
    side = {
        "tokenizer_config.json",
        "config.json",
        "chat_template.jinja",
        "additional_chat_templates/a.jinja",
    }
    for name in [*side, "model.safetensors", "modeling.py", "README.md", "onnx/tokenizer.json"]:
        (repo / name).parent.mkdir(exist_ok=True)
        (repo / name).write_text("{}")
    sources = resolve_all(["org/name"]).sources
    assert [each.spec for each in sources] == [
        "hf:org/name/tokenizer.json",
        "spm:org/name/spiece.model",
        "js:org/name/tokenizer.json",
    ]
    assert hub.fetched() == {"tokenizer.json", "spiece.model", *side}
    assert all((sources[0].folder / name).is_file() for name in side)


@pytest.mark.parametrize(
    ("given", "replay"),
    [
        ("org/name", "org/name/sub/tokenizer.json"),
        ("org/name@v1/sub", "org/name@v1/sub/tokenizer.json"),
        ("hf://org/name@refs/tags/v1", "org/name@v1/sub/tokenizer.json"),
        (f"org/name@{COMMIT}", f"org/name@{COMMIT}/sub/tokenizer.json"),
        ("https://huggingface.co/org/name/blob/main/sub/tokenizer.json", "org/name/sub/tokenizer.json"),
    ],
)
def test_the_spec_replays_and_is_pinned_only_if_it_was(repo, given, replay):
    write_byte_tokenizer(repo / "sub" / "tokenizer.json")
    source = resolve(given)
    assert source.spec == f"hf:{replay}"
    assert resolve(source.spec) == resolve(source.spec, offline=True) == source


def test_what_is_missing_is_named(repo):
    write_byte_tokenizer(repo / "tokenizer.json")
    assert "no such repo" in refusal("org/other")
    assert "no revision v2" in refusal("org/name@v2")
    assert "Did you mean tokenizer.json?" in refusal("org/name/tokeniser.json")
    assert "gguf needs a GGUF" in refusal("gguf:org/name")


@pytest.mark.parametrize("name", ["tokenizer.json", "x.gguf"])
def test_a_gated_repo_says_how_to_get_in(hub, repo, name):
    (repo / name).write_text("{}")
    hub.refusal = 403, "GatedRepo"
    assert "gated" in refusal("org/name")


def test_a_mistyped_path_is_not_sent_to_the_hub(hub, tmp_path):
    (tmp_path / "models").mkdir()
    assert "no such file" in refusal("models/llama")
    assert hub.requests == []


def test_offline_needs_a_warm_cache_and_asks_nothing(hub, repo, tmp_path):
    write_byte_tokenizer(repo / "tokenizer.json")
    write_gguf(repo / "x.gguf")
    assert "not in the cache" in refusal("org/name", offline=True)
    assert hub.requests == []
    resolve("org/name")
    ((_, engine, message),) = resolve_all(["org/name"], offline=True).errors
    assert engine == "gguf"
    assert "not in the cache" in message
    online = resolve_all(["org/name"])
    hub.requests.clear()
    assert resolve_all(["org/name"], offline=True) == online
    shutil.rmtree(tmp_path / "cache")  # as if another program had filled huggingface_hub's cache
    assert resolve("org/name", offline=True).path == online.sources[0].path
    assert hub.requests == []


def test_an_unreachable_hub_falls_back_on_the_cache_with_a_note(hub, repo):
    write_byte_tokenizer(repo / "tokenizer.json")
    path = resolve("org/name").path
    hub.stop()
    source = resolve("org/name")
    assert source.path == path
    assert "could not be reached" in source.notes[0]
    assert "could not be reached" in refusal("org/other")


@pytest.mark.parametrize(
    ("trouble", "named"),
    [
        ((429, "Too many requests"), "limiting the rate"),
        ((401, "Invalid credentials in Authorization header"), "rejected the token"),
        ("silence", "could not be reached"),
    ],
)
def test_trouble_is_named_and_the_cache_is_tried_first(hub, repo, monkeypatch, trouble, named):
    write_gguf(repo / "x.gguf")
    write_byte_tokenizer(repo / "tokenizer.json")
    path = resolve("org/name").path
    hub.listing_trouble = trouble
    hub.requests.clear()
    if trouble == "silence":
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.3)
    source = resolve("org/name")
    assert source.path == path and named in source.notes[0]
    assert len(hub.requests) == 1
    assert named in refusal("org/name@v1")
    assert named in refusal("gguf:org/name")


def test_a_tag_chooses_the_quantization(repo):
    (repo / "Q8_0").mkdir()
    shards = [f"Q8_0/m-Q8_0-0000{number}-of-00002.gguf" for number in (1, 2)]
    for name in ["m-Q4_K.gguf", "m-Q4_K_M.gguf", "m-F16.gguf", "mmproj-F16.gguf", "m-BF16.gguf", *shards]:
        write_gguf(repo / name)
    chosen = {tag: resolve(f"org/name:{tag}").spec for tag in ("q4_k", "Q4_K_M", "F16", "Q8_0")}
    names = ["m-Q4_K.gguf", "m-Q4_K_M.gguf", "m-F16.gguf", shards[0]]
    assert list(chosen.values()) == [f"gguf:org/name/{name}" for name in names]
    assert "org/name/m-BF16.gguf" in refusal("org/name:Q2_K")
    assert "names no model" in refusal("hf://datasets/org/name")


@pytest.mark.parametrize(
    "mischief",
    [[None], ["drop"], ["ignore-range"], [None, "drop", "busy", None, None, "drop", "ignore-range"]],
    ids=str,
)
def test_a_40_gb_gguf_costs_at_most_twice_its_metadata(hub, repo, mischief):
    size = write_gguf(repo / "x.gguf", prefix="t" * 400, count=20_000, size=FORTY_GB)
    hub.mischief = itertools.cycle(mischief)
    copy = resolve("org/name/x.gguf").path
    assert size - 32 <= hub.sent <= 2 * size
    assert copy.stat().st_size == size
    assert read_metadata(copy) == read_metadata(repo / "x.gguf")


@pytest.mark.parametrize("count", [200, 700, 5000])
def test_small_metadata_is_not_overfetched_and_is_cached(hub, repo, count):
    size = write_gguf(repo / "x.gguf", count=count, size=FORTY_GB)
    resolve("org/name")
    sent = hub.sent
    resolve("org/name")
    assert hub.sent == sent <= 2 * size


def test_a_changed_gguf_is_read_again(repo):
    for pre in ("gpt-2", "qwen2"):
        write_gguf(repo / "x.gguf", tokenizer__ggml__pre=pre)
        assert read_metadata(resolve("org/name").path).values["tokenizer.ggml.pre"] == pre


def test_a_failed_transfer_leaves_nothing_in_the_cache(hub, repo, tmp_path):
    write_gguf(repo / "x.gguf", count=5000, size=FORTY_GB)
    hub.mischief = itertools.chain([None], itertools.repeat("busy"))
    assert "HTTP 503" in refusal("org/name")
    hub.mischief = iter(())
    write_gguf(repo / "x.gguf", count=5000, size=9000)
    assert "org/name/x.gguf: the file is cut off" in refusal("org/name")
    assert list((tmp_path / "cache").rglob("*.gguf*")) == []


def test_twenty_quantizations_are_audited_once_and_the_odd_one_is_found(hub, repo):
    for bits, kind in itertools.product(range(2, 7), ["0", "1", "K_S", "K_M"]):
        write_gguf(repo / f"x-Q{bits}_{kind}.gguf", size=FORTY_GB)
    write_gguf(repo / "x-Q2_0.gguf", size=FORTY_GB, tokenizer__ggml__pre="default")
    common, odd = resolve_all(["org/name"]).sources
    assert "19 GGUFs" in common.notes[0]
    assert (odd.id, odd.spec) == ("gguf-2", "gguf:org/name/x-Q2_0.gguf")


def test_only_the_first_shard_is_read(hub, repo):
    write_gguf(repo / "Q8_0" / "x-00001-of-00002.gguf", size=FORTY_GB, split__count=2)
    (repo / "Q8_0" / "x-00002-of-00002.gguf").write_bytes(b"GGUF")
    source = resolve("org/name/Q8_0/x-00002-of-00002.gguf")
    assert source == resolve("org/name")
    assert hub.fetched() == {"Q8_0/x-00001-of-00002.gguf"}
    assert "split.count" not in read_metadata(source.path).values


def test_weights_are_not_downloaded_even_when_named(hub, repo):
    (repo / "model.safetensors").write_bytes(bytes(1 << 20))
    assert "not a GGUF" in refusal("org/name/model.safetensors")
    assert hub.sent <= 4096


@pytest.mark.slow
def test_llama_cpp_loads_the_copy_of_a_real_gguf(hub, repo):
    real.need_module("llama_cpp")
    with shutil.copyfile(real.gguf("gpt-2"), repo / "x.gguf").open("r+b") as file:
        file.truncate(FORTY_GB)
    source = resolve("llamacpp:org/name")
    assert hub.sent <= 2 * real.gguf("gpt-2").stat().st_size
    engine = open_engine(source, EngineSettings())
    assert engine.encode(["Hello world"], add_special=False, parse_special=True) == [[15496, 995]]
    engine.close()


@pytest.mark.slow
def test_a_real_repo(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEQUIV_CACHE", str(tmp_path))
    sources = resolve_all(["@".join(real.HUB["t5"])]).sources
    assert [source.engine for source in sources] == ["hf", "spm", "js"]
    assert sources[1].path.read_bytes() == (real.model("t5") / "spiece.model").read_bytes()
