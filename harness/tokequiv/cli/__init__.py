"""The `tokequiv` command: a file per subcommand."""
