"""What a model's outputs mean.

Each reader in `known` offers the readings of one family, and `recognition` picks one.
"""
