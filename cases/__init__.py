"""The audit: what it means for two tokenizers to be the same."""
