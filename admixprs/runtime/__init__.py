"""What every run needs: threads, memory, compiled kernels, the log and safe outputs."""
