"""A plan to text."""
