"""The calls into each engine's Python library.

A driver may run in the environment of one release, where nothing else is installed. So it imports only
Python's own modules, its library, `tokequiv.errors` and other drivers, and it takes and gives plain data.
"""
