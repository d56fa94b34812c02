"""One audit from start to end: its options, its engines, the checks that cases call, and its report."""
