"""What the subcommands do. Each takes the parsed arguments, and may return an exit status."""
