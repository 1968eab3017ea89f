"""`dsgen.ini`, the one file of a project that its user edits."""
