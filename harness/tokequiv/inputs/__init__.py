"""What to try: corpora, strategies, and inputs derived from a description."""
