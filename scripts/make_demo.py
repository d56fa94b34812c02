"""Train the demo tokenizer on the shipped corpora, and write it in each format.

Run it from a checkout: python scripts/make_demo.py [FOLDER]
"""

import io
import sys
from dataclasses import replace
from pathlib import Path

import sentencepiece

from tokequiv.formats.affixes import template
from tokequiv.formats.files import replacing
from tokequiv.formats.sentencepiece_model import read_sentencepiece
from tokequiv.formats.write_gguf import write_gguf
from tokequiv.formats.write_tokenizer_json import write_tokenizer_json
from tokequiv.inputs.corpora import shipped

DEMO = Path(__file__).parents[1] / "harness" / "tokequiv" / "demo"
CHAT_TEMPLATE = (
    "{{ bos_token }}"
    "{% for message in messages %}"
    "{{ '<|' + message['role'] + '|>\\n' + (message['content'] or '') + eos_token + '\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|assistant|>\\n' }}{% endif %}"
)


def train() -> bytes:
    texts = [entry.text for name in ("prose", "code", "chat") for entry in shipped(name)]
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        # An iterator and a writer, since file names would be stored in the model.
        sentence_iterator=iter([*(line for text in texts for line in text.split("\n")), "\ufeff"]),
        model_writer=model,
        model_type="bpe",
        vocab_size=2000,
        byte_fallback=True,
        character_coverage=0.98,
        required_chars="\ufeff",  # transformers.js drops it when it is spelled in bytes
        control_symbols=["<|system|>", "<|user|>", "<|assistant|>", "<|tool|>"],
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        split_digits=True,
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


def main(folder: Path) -> None:
    with replacing(folder / "tokenizer.model") as scratch:
        scratch.write_bytes(train())
    trained = read_sentencepiece(folder / "tokenizer.model", None)
    demo = replace(
        trained,
        post_processor=(template([("<s>", trained.ids["<s>"])], []),),
        unstored=frozenset(),
        serving=replace(trained.serving, chat_templates={"default": CHAT_TEMPLATE}),
    )
    write_tokenizer_json(demo, folder / "tokenizer.json")
    write_gguf(demo, folder / "tokenizer.gguf")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else DEMO)
