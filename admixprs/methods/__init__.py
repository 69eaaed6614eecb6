"""The statistics. Nothing here opens a file that a user named."""
