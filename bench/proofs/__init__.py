"""How far `tokequiv prove` can be trusted, and what it costs."""
