"""Sizes past which a file is refused at once. Each is well above any real tokenizer."""

MAX_FILE_BYTES = 1 << 30
MAX_TOKENS = 1 << 24
MAX_MERGES = 1 << 25
MAX_NESTING = 64
MAX_GGUF_KEYS = 1 << 16
MAX_GGUF_ITEMS = 1 << 26
"""Of all arrays in a GGUF's metadata together. Its bytes are held to MAX_FILE_BYTES."""
