"""Asks two engines the same questions and collects the mismatches."""
