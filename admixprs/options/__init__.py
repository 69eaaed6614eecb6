"""One dataclass of options per command. Nothing here imports a heavy library, so that help is instant."""
