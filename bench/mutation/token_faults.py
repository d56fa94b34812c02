"""Faults in a file's added tokens, post-processor and decoder."""

from bench.mutation.edits import (
    add_tokens,
    append,
    chain,
    drop,
    flag,
    metaspace,
    prepend,
    put,
    rename,
    replace,
    step,
    template,
    unlist,
)
from bench.mutation.plan import IdsOf, Table

END = "<|endoftext|>"

TABLE = Table()
section, file = TABLE.section, TABLE.file

section("added-tokens", "added-tokens")
for base, token in (("gpt2", END), ("mistral", "</s>"), ("gpt2-qwen", "<think>")):
    file(base, "lstrip-gained", flag(token, lstrip=True), f"a {token}")
for base, token in (("gpt2", END), ("mistral", "<s>"), ("smollm2", "<|im_end|>")):
    file(base, "rstrip-gained", flag(token, rstrip=True), f"{token} a")
for base, token in (("gpt2", END), ("t5", "<extra_id_57>"), ("bert", "[MASK]")):
    file(base, "single-word-gained", flag(token, single_word=True), f"a{token}b")
for base, token in (("gpt2", END), ("t5", "<extra_id_13>"), ("bert", "[SEP]"), ("smollm2", "<gh_stars>")):
    file(base, "special-flag-lost", flag(token, special=False), token, [token])
for base, token in (("mistral", "<unk>"), ("bert", "[PAD]"), ("smollm2", "<jupyter_code>")):
    file(base, "added-token-unlisted", unlist(token), token)
file("roberta", "lstrip-lost", flag("<mask>", lstrip=False), "a <mask>")
file("mistral", "normalized-gained", flag("</s>", normalized=True), "a</s>")
file("bert", "normalized-gained", flag("[CLS]", normalized=True), "[cls]")
file("t5", "normalized-gained", flag("<extra_id_0>", normalized=True), "＜extra_id_0>")
file("gpt2-qwen", "special-flag-gained", flag("</think>", special=True), "</think>")
file("gpt2-qwen", "longest-tab-run-lost", unlist("\t\t\t"), "\t\t\t")
file("gpt2-qwen", "longer-token-matched-second", flag("<tool>call", normalized=True), "<tool>call")
file("gpt2-llama3", "content-changed", rename({"<|eot_id|>": "<|eot|>"}), "<|eot_id|>")
file("bert", "unused-token-added", add_tokens("[unused7]", special=True), "[unused7]")
file("mistral", "pad-token-added", add_tokens("<pad>", special=True), "<pad>")
file("gpt2", "word-made-an-added-token", add_tokens("cloth", special=False), " clothes")
file("mistral", "byte-marked-special", add_tokens("<0x0A>", special=True), ["<0x0A>"])

section("loading", "added-tokens")
file("gpt2-qwen", "added-ids-closed-up", unlist("<|im_start|>"), "<|im_end|>")
file("gpt2-llama3", "added-tokens-not-read", put("added_tokens", []), "<|eot_id|>")
file(
    "t5",
    "extra-ids-reversed",
    rename({f"<extra_id_{number}>": f"<extra_id_{99 - number}>" for number in range(100)}),
    "<extra_id_0>",
)

section("bos-eos", "post-processor")
file("mistral", "bos-lost", put("post_processor", None), "")
file("mistral", "bos-twice", template("<s> <s> $A"), "")
file("mistral", "eos-gained", template("<s> $A </s>"), "")
file("mistral", "bos-has-wrong-id", put("post_processor/special_tokens/<s>/ids", [2]), "")
file("t5", "eos-lost", template("$A"), "")
file("t5", "eos-first", template("</s> $A"), "a")
file("bert", "sep-lost", template("[CLS] $A"), "")
file("bert", "cls-and-sep-swapped", template("[SEP] $A [CLS]"), "")
file("gpt2", "bos-gained", template(f"{END} $A"), "")
file("roberta", "cls-has-wrong-id", put("post_processor/cls", ["<s>", 2]), "")
file("gpt2-llama3", "bos-lost", put("post_processor", None), "")

section("decoding", "decoder")
file("gpt2", "decoder-lost", put("decoder", None), IdsOf(" a"))
file("gpt2", "space-before-comma-removed", append("decoder", replace(" ,", ",")), IdsOf("a ,"))
file("gpt2", "leading-space-stripped", append("decoder", replace(r"\A ", "")), IdsOf(" a"))
file("roberta", "contraction-joined", append("decoder", replace(" n't", "n't")), IdsOf("do n't"))
file("smollm2", "crlf-decoded-as-lf", append("decoder", replace("\r\n", "\n")), IdsOf("\r\n"))
file("mistral", "space-marker-kept", drop("decoder/decoders/0"), IdsOf("a b"))
file("mistral", "byte-decoder-lost", drop("decoder/decoders/1"), IdsOf("\n"))
file("mistral", "fuse-lost", drop("decoder/decoders/2"), IdsOf("a b"))
file("mistral", "strip-lost", drop("decoder/decoders/3"), IdsOf("a"))
file("mistral", "two-spaces-stripped", put("decoder/decoders/3/start", 2), IdsOf("  a"))
file(
    "mistral",
    "space-marker-replaced-after-bytes",
    chain(drop("decoder/decoders/0"), append("decoder", replace(r"\A▁", ""), replace("▁", " "))),
    ["a", "<0xE2>", "<0x96>", "<0x81>"],
)
file("t5", "leading-space-kept", put("decoder", metaspace("never")), IdsOf("the"))
file("t5", "unk-decoded-as-nothing", prepend("decoder", replace("<unk>", "")), ["<unk>"])
file(
    "t5",
    "spaces-collapsed-in-decode",
    append("decoder", step("Fuse"), replace(" +", " ")),
    ["a", "▁", "▁the"],
)
file("bert", "clean-up-lost", put("decoder/cleanup", False), IdsOf("a."))
file("bert", "wrong-subword-prefix", put("decoder/prefix", "@@"), IdsOf("tokenizing"))
file("bert", "apostrophe-joined", append("decoder", step("Fuse"), replace(" ' ", "'")), IdsOf("a'b"))
