"""One subcommand to a file, as a click command named after it. Each imports its workflow when it runs."""
