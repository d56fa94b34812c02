"""Engines behind one interface, and the way from a source string to a running engine."""
