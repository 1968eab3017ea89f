"""Building and loading engines. TensorRT aborts on bad input, so it always runs in a child."""
