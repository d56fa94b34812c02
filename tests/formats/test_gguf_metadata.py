import io
import struct
import tracemalloc

import gguf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import real
import tiny_gguf
from tokequiv.errors import TokequivError
from tokequiv.formats.gguf_metadata import parse_metadata, read_metadata, tokenizer_digest, write_vocab_only

Type = gguf.GGUFValueType
NUMBERS = {
    **{Type[f"UINT{bits}"]: 2**bits - 2 for bits in (8, 16, 32, 64)},
    **{Type[f"INT{bits}"]: -100 for bits in (8, 16, 32, 64)},
    Type.FLOAT32: 1.5,
    Type.FLOAT64: 0.1,
    Type.BOOL: True,
    Type.STRING: "é\0😀",
}


def of_every_type(path, order=gguf.GGUFEndian.LITTLE):
    writer = gguf.GGUFWriter(path, "llama", endianess=order)
    values = {"general.architecture": "llama"}
    for kind, value in NUMBERS.items():
        writer.add_key_value(f"tokenizer.{kind.name}", value, kind)
        writer.add_key_value(f"tokenizer.{kind.name}s", [value] * 3, Type.ARRAY, kind)
        values |= {f"tokenizer.{kind.name}": value, f"tokenizer.{kind.name}s": [value] * 3}
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return values


def one_key(value, version=3, keys=1):
    return (
        b"GGUF" + struct.pack("<IQQ", version, 0, keys) + (struct.pack("<Q", 1) + b"k" + value) * min(keys, 2)
    )


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("order", gguf.GGUFEndian)
def test_reads_what_the_gguf_package_writes_and_the_reverse(tmp_path, order, version):
    path, copy = tmp_path / "a.gguf", tmp_path / "copy.gguf"
    values = of_every_type(path, order)
    path.write_bytes(b"GGUF" + version.to_bytes(4, order.name.lower()) + path.read_bytes()[8:])
    metadata = read_metadata(path)
    assert metadata.values == values

    write_vocab_only(metadata, copy)
    reader = gguf.GGUFReader(copy)
    assert reader.endianess == gguf.GGUFEndian.LITTLE
    assert {key: reader.fields[key].contents() for key in values} == values
    assert {key: tuple(reader.fields[key].types) for key in values} == metadata.types
    assert tokenizer_digest(read_metadata(copy)) == tokenizer_digest(metadata)


def test_a_cut_at_any_byte_is_refused(tmp_path):
    of_every_type(tmp_path / "a.gguf")
    data = (tmp_path / "a.gguf").read_bytes()
    for size in range(len(data)):
        with pytest.raises(TokequivError, match=f"^a: the file is cut off at byte {size},"):
            parse_metadata(io.BytesIO(data[:size]), "a")


@pytest.mark.parametrize("most", [1021, 1 << 30])
def test_takes_short_reads_and_stops_soon_after_the_metadata(most):
    data = real.gguf("llama-spm").read_bytes()

    class Socket(io.BytesIO):
        def read(self, size):
            return super().read(min(size, most))

    file = Socket(data + bytes(1 << 20))
    assert parse_metadata(file, "a") == read_metadata(real.gguf("llama-spm"))
    assert file.tell() <= len(data) + (256 << 10)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"ggml" + bytes(40), "not a GGUF"),
        (one_key(b"", version=1), "version 1.*Convert"),
        (one_key(b"", version=4), "version 4.*Upgrade"),
        (one_key(b"", keys=2**60), "keys, past the limit"),
        (one_key(struct.pack("<IB", 0, 0), keys=2), "'k' is there twice"),
        (one_key(struct.pack("<I", 13)), "unknown value type 13"),
        (one_key(struct.pack("<IIQ", 9, 8, 2**60)), "items, past the limit"),
        (one_key(struct.pack("<IQ", 8, 2**60)), "past the limit"),
        (one_key(struct.pack("<IIQQ", 9, 8, 1, 2**64 - 1)), "past the limit"),
        (one_key(struct.pack("<IIQ", 9, 8, 2**24)), "cut off"),
        (one_key(struct.pack("<IIQ", 9, 12, 2**24)), "cut off"),
        (one_key(struct.pack("<IQ", 8, 2**29)), "cut off"),
        (one_key(struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 2000), "nested"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused_without_allocating_what_they_claim(tmp_path, data, cause):
    (tmp_path / "bad.gguf").write_bytes(data)
    tracemalloc.start()
    try:
        with pytest.raises(TokequivError, match=f"bad.gguf: .*{cause}"):
            read_metadata(tmp_path / "bad.gguf")
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_the_copy_drops_splits_and_takes_overrides(tmp_path):
    metadata = read_metadata(tiny_gguf.write(tmp_path / "a.gguf", others={"general.name": "\udcff"}))
    overrides = {"split.count": 3, "tokenizer.ggml.scores": None, "tokenizer.ggml.add_bos_token": False}
    write_vocab_only(metadata, tmp_path / "b.gguf", overrides)
    values = read_metadata(tmp_path / "b.gguf").values
    assert values.keys() ^ metadata.values.keys() == {"tokenizer.ggml.scores", "tokenizer.ggml.add_bos_token"}
    assert (values["general.name"], values["tokenizer.ggml.add_bos_token"]) == ("\udcff", False)


@pytest.mark.parametrize(
    ("others", "same"),
    [
        ({"general.file_type": 7, "general.name": "Model Q8_0", "llama.block_count": 3}, True),
        ({"general.name": "Phi-3 mini"}, False),
        ({"general.architecture": "nomic-bert-moe"}, False),
        ({"tokenizer.ggml.add_bos_token": False}, False),
        ({"tokenizer.ggml.scores": [0.0] * 12}, False),
        ({"tokenizer.chat_template": "a"}, False),
    ],
)
def test_the_digest_follows_the_tokenizer(tmp_path, others, same):
    paths = tiny_gguf.write(tmp_path / "a"), tiny_gguf.write(tmp_path / "b", others=others)
    one, other = (tokenizer_digest(read_metadata(path)) for path in paths)
    assert (one == other) == same


@settings(max_examples=300)
@given(
    model=st.sampled_from(list(tiny_gguf.KEYS)),
    edits=st.lists(st.tuples(st.integers(0, 2000), st.integers(0, 255)), min_size=1, max_size=3),
)
def test_a_damaged_file_is_described_soundly_or_refused(tmp_path_factory, model, edits):
    data = bytearray(tiny_gguf.write(tmp_path_factory.getbasetemp() / "damaged.gguf", model).read_bytes())
    for place, byte in edits:
        data[place % len(data)] = byte
    if description := tiny_gguf.describe_or_refuse(bytes(data)):
        assert len(description.ids) == len(description.tokens)
        assert all(left + right in description.ids for left, right in description.merges)
