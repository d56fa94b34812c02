"""sentencepiece's types of piece, whose numbers GGUF shares."""

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
