"""Files in and out: every format parses into one `Description`."""
