"""The machine that runs DeepStream: what it has, and what a bundle gives on it."""
