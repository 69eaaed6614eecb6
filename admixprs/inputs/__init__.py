"""From a command's options to loaded objects. Nothing below this layer knows of options."""
