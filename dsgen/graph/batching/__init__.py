"""Turning a function of one image into a function of a batch, one operator at a time."""
