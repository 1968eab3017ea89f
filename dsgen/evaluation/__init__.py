"""The user's pictures as evidence: their labels, the metrics, and what is chosen by them."""
