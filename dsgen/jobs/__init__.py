"""The only code that sequences steps. Each command is the function of its name in its file."""
