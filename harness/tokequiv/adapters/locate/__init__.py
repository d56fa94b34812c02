"""From a location to local files. `adapters/sources.py` is the way in."""
