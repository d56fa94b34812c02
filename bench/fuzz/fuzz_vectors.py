"""Fuzz the readers of golden vectors: python bench/fuzz/fuzz_vectors.py -max_total_time=600"""

import contextlib

import atheris
from fuzzing import fuzz

with atheris.instrument_imports(include=["tokequiv"]):
    from tokequiv.errors import TokequivError
    from tokequiv.formats import vectors

SEEDS = [
    '{"tokequiv_vectors":1,"engine":"hf","count":2,"traits":["id-map"],"unmerged":{"7":[1,2]}}\n'
    '{"op":"encode","add_special":false,"parse_special":true,"round_trip":true,"language":"x"}\n["a",[1]]\n'
    '{"op":"decode","skip_special":true,"about":"y"}\n[[1,2],{"error":"\\u00e9"}]\n',
    '{"tokequiv_vectors":1,"serving":{"special_ids":{"bos":1},"stop_ids":[2],"chat_templates":{"a":"b"}}}\n'
    '{"op":"stream","skip_special":false}\n[[[1],[2]],["a"]]\n'
    '{"op":"pair"}\n[["a","b"],{"ids":[1],"type_ids":null}]\n'
    '{"op":"chat"}\n[{"messages":[{"role":"user"}]},[1]]\n',
    '{"tokequiv_vectors":1,"unstored":["decoder"],"pipeline":{"added_tokens":[{"id":3,"content":"<s>"}],'
    '"normalizer":{"type":"Sequence","normalizers":[{"type":"NFC"}]},'
    '"model":{"type":"Unigram","vocab":[["a",-1.5]],"unk_id":0}}}\n',
    f"a b{vectors.SEPARATOR}{vectors.SEPARATOR}\0 1 2\n\n",
]


def one_input(data):
    """A text is read or refused, and whatever is read can be written and read again."""
    text = data.decode(errors="replace")
    with contextlib.suppress(TokequivError):
        vectors.parse_llama_cpp(*text.partition("\0")[::2], "fuzz")
    try:
        read = vectors.parse_vectors(text, "fuzz")
    except TokequivError:
        return
    again = vectors.parse_vectors(vectors.vectors_text(read).encode().decode(), "again")
    assert [len(each.rows) for each in again.expanded()] == [len(each.rows) for each in read.expanded()]


if __name__ == "__main__":
    fuzz(one_input, map(str.encode, SEEDS), "-rss_limit_mb=1024", "-timeout=10")
