"""The command line: options to flags, and errors to exit codes."""
