"""A CUDA memory snapshot of a million events, against Python's `pickle.load`: bench_snapshot.py COMMAND [KEEP_AS]

The file is laid out as PyTorch writes one with C++ stacks: frames are shared, and each event has its own list of about
sixty, except that a free's two events share theirs.
"""

import multiprocessing
import os
import pickle
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EVENTS = 1_000_000
MiB = 1 << 20


def write_snapshot(path: Path) -> None:
    dice = random.Random(0)
    pool = [{"name": f"f{i}", "filename": "??" if i % 3 else f"net{i}.py", "line": i} for i in range(700)]
    stacks = [dice.sample(pool, dice.randint(40, 80)) for _ in range(250)]
    sizes = [dice.choice([2, 4, 16, 32, 128]) * MiB for _ in range(2000)]
    addresses = [0x7F00_0000_0000 + 128 * MiB * index for index in range(len(sizes))]
    trace: list[dict[str, object]] = []

    def record(index: int, *actions: str) -> None:
        frames = list(stacks[(index + len(actions)) % len(stacks)])
        for action in actions:
            place = {"addr": addresses[index], "size": sizes[index], "stream": 0}
            trace.append({"action": action, **place, "time_us": 10**15 + 20 * len(trace), "frames": frames})

    while len(trace) < EVENTS:
        for index in range(len(sizes)):
            record(index, "alloc")
        for index in reversed(range(len(sizes))):
            record(index, "free_requested", "free_completed")
    segments = [
        {"address": address, "total_size": size, "blocks": [{"size": size, "state": "inactive"}]}
        for address, size in zip(addresses, sizes, strict=True)
    ]
    with path.open("wb") as file:
        pickle.dump({"segments": segments, "device_traces": [trace[-EVENTS:]]}, file)


def timed(line: list[str]) -> tuple[float, float, int]:
    """Wall seconds, processor seconds and peak resident bytes."""
    start = time.perf_counter()
    child = subprocess.Popen(line, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"{line} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss << 10


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(sys.argv[2] if len(sys.argv) > 2 else f"{folder}/million.pickle")
        # In a process of its own, whose memory the others then do not inherit.
        if not file.exists():
            writer = multiprocessing.Process(target=write_snapshot, args=(file,))
            writer.start()
            writer.join()
        # It leaves without taking the objects apart again, which is no part of reading.
        load = "import os, pickle, sys; kept = pickle.load(open(sys.argv[1], 'rb')); os._exit(0)"
        lines = {
            "pickle.load": [sys.executable, "-c", load, str(file)],
            "analyze": [sys.argv[1], "analyze", str(file)],
            "render": [sys.argv[1], "render", str(file), "--scale=1", "-o", f"{folder}/window.png"],
        }
        best = {name: min(timed(line) for _ in range(3)) for name, line in lines.items()}
        print(f"{EVENTS:,} events, {file.stat().st_size / MiB:.0f} MiB")
    for name, (wall, processor, resident) in best.items():
        print(f"{name:12} {wall:.2f} s ({processor:.2f} s), {resident / MiB:.0f} MiB")
    return int(best["render"][0] > min(2, best["pickle.load"][0]))


if __name__ == "__main__":
    sys.exit(main())
