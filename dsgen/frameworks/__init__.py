"""The user's own Python, in a child process: recording a script, and exporting weights."""
