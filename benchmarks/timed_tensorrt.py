"""For gpu.py where there is no trtexec: TensorRT's module, with runs that repeat and are timed."""

import time
from statistics import median

import tensorrt

WARM_UP, SECONDS = 0.5, 3


def timed(context, bindings, execute=tensorrt.IExecutionContext.execute_v2):
    """A run waits for the GPU, so its time includes the launch, unlike trtexec's."""
    times, first = [], time.perf_counter()
    while (start := time.perf_counter()) < first + SECONDS or not times:
        if not execute(context, bindings):
            return False
        if start > first + WARM_UP:
            times.append(time.perf_counter() - start)
    print(f"GPU Compute Time: median = {1000 * median(times)} ms")
    return True


tensorrt.IExecutionContext.execute_v2 = timed


def __getattr__(name):
    return getattr(tensorrt, name)
