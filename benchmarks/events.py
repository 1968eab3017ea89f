"""The memory and the time that events.py needs for a million tracks, while its broker is down.

python benchmarks/events.py [TRACKS]
"""

import resource
import socket
import sys
import time

from dsgen.render.events import Events, Publisher

TRACKS, AT_ONCE = int(sys.argv[1]) if sys.argv[1:] else 1_000_000, 20
PATH = (400, 550, 700, 900)  # over the line, into the zone and out of it
ZONE = [(0, 600), (1920, 600), (1920, 800), (0, 800)]
AREAS = {"gate": {"classes": [], "lines": {"entry": [(0, 500), (1920, 500)]}, "zones": {"a": ZONE}}}


def car(track, y):
    x = 90 * (track % AT_ONCE)
    text = {"reader": [{"label": f"AB{track}", "confidence": 0.9}]}
    box = [x, y - 80, x + 80, y]
    return {"track": track, "class": 0, "label": "car", "box": box, "results": text}


with socket.socket() as closed:
    closed.bind(("127.0.0.1", 0))  # nothing listens here
    publisher = Publisher({"host": "127.0.0.1", "port": closed.getsockname()[1], "topic": "a"})
    events, frame, start = Events(publisher.send, AREAS, 90), 0, time.process_time()
    print("| Tracks | Peak memory, MB | CPU for a frame, ms |\n|---|---|---|")
    for first in range(0, TRACKS, AT_ONCE):
        for y in PATH:
            frame += 1
            events.frame("gate", frame, frame / 30, [car(first + n, y) for n in range(AT_ONCE)])
        if (first + AT_ONCE) % (TRACKS // 10) < AT_ONCE:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            each = 1000 * (time.process_time() - start) / frame
            print(f"| {first + AT_ONCE} | {peak:.1f} | {each:.2f} |", flush=True)
    events.close()
    publisher.close(0)
