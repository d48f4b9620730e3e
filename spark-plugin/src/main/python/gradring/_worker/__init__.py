"""A rank's Python process, and its communicator."""
