"""Many audits: one process each, cached, spread over workers and shards."""
