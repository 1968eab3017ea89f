"""Rewriting an ONNX graph for DeepStream, and proving the result."""
