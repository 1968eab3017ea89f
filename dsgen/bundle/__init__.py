"""The one path from a recipe to a folder, and the rules by which files get into that folder."""
