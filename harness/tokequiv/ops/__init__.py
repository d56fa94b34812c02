"""What an engine can be asked: one small class for each operation."""
