"""Turns mismatches into findings: one per cause, with its stage, fix and impact."""
