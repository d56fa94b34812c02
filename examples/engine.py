"""A `cmd` engine in Python. Put your tokenizer in the place of the `tokenizers` library.

tokequiv check demo 'cmd:python examples/engine.py {model}'
"""

import json
import sys

import tokenizers

tokenizer = tokenizers.Tokenizer.from_file(sys.argv[1])

if tokenizers.__version__.startswith("0."):
    tokenizer.no_truncation()
    tokenizer.no_padding()

    def encode(text, add_special=True, parse_special=True):
        tokenizer.encode_special_tokens = not parse_special
        return tokenizer.encode_batch([text], add_special_tokens=add_special)[0]

else:
    tokenizer.truncation = tokenizer.padding = None
    tokenizer = tokenizer.compile()

    def encode(text, add_special=True, parse_special=True):
        return tokenizer.encode(text, add_special_tokens=add_special, encode_special_tokens=not parse_special)


def each(inputs, work):
    results = []
    for one in inputs:
        try:
            results.append(work(one))
        except Exception as error:  # one input's failure must not lose the others' answers
            results.append({"error": str(error)})
    return {"results": results}


def encode_pair(texts):
    encoding = encode(tuple(texts))
    return {"ids": encoding.ids, "type_ids": encoding.type_ids}


def answer(request):
    match request:
        case {"op": "hello"}:
            return {"protocol": 1, "name": "example-python", "version": "1.0"}
        case {"op": "encode", "texts": texts, "add_special": add, "parse_special": parse}:
            return each(texts, lambda text: encode(text, add, parse).ids)
        case {"op": "decode", "ids": batch, "skip_special": skip}:
            return each(batch, lambda ids: tokenizer.decode(ids, skip_special_tokens=skip))
        case {"op": "pair", "pairs": pairs}:
            return each(pairs, encode_pair)
    return {"unsupported": f"no op {request['op']}"}


for line in sys.stdin.buffer:
    print(json.dumps(answer(json.loads(line))), flush=True)
