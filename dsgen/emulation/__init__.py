"""What nvinfer does to one frame, done on the CPU from its config."""
