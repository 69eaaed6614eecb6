"""One function per command: read the inputs, run a method, write the outputs."""
