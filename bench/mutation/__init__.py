"""The mutation benchmark: faults planted in real tokenizers, and rewrites that change nothing."""
