"""The judges: what agreement means for the operations whose answers need not simply be equal."""
