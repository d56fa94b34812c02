"""What may keep a difference from failing a run: the tolerated rules and the user's accepted entries."""
