"""`python -m bench.accepting.run`: accept files keep real pairs green, and let nothing else through."""
