"""Decides whether two tokenizer files give the same ids for every text. Start at `prover.py`."""
