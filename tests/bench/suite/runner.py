"""Runs programs under a time limit and collects what they measured."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

Result = dict
"""`wall` and `cpu` in seconds, `peak` in bytes and any further facts; or a `fault`."""

Results = dict[tuple[str, str, str], Result]
"""By interface, feature and input."""


def run(command: list, limit: float) -> tuple[Result, str]:
    """The whole process's cost, its helpers included, and its output."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=messages, process_group=0)
        alarm = threading.Timer(limit, os.killpg, (process.pid, signal.SIGKILL))
        alarm.start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        alarm.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        messages.seek(0)
        if wall >= limit:
            return {"fault": "timed out"}, output.read()
        if process.returncode not in (0, 3):  # That nothing fits is an answer too.
            print(*command, "failed:", messages.read()[-500:], file=sys.stderr)
            return {"fault": "failed"}, output.read()
        return {"wall": wall, "cpu": usage.ru_utime + usage.ru_stime, "peak": usage.ru_maxrss * 1024}, output.read()


class Bench:
    def __init__(self, programs: Path, limit: int) -> None:
        self.programs, self.limit = programs, limit
        self.results: Results = {}

    def record(self, interface: str, feature: str, name: str, result: Result) -> None:
        self.results[interface, feature, name] = result

    def collect(self, interface: str, name: str, command: list) -> None:
        """For a program that times its features itself, and prints a line of JSON for each."""
        print(f"{interface}: {name}", file=sys.stderr)
        whole, output = run(command, 10 * self.limit)
        for result in map(json.loads, output.splitlines()):
            self.record(interface, result.pop("feature"), name, result)
        if "fault" in whole:
            self.record(interface, "the remaining features", name, whole)

    def command(self, feature: str, name: str, *arguments: object, private: int = 0) -> None:
        """The best of three runs, if they are short. With `private`, it fails if it needs more private bytes."""
        cap = ["prlimit", f"--data={private}"] if private else []
        runs: list[Result] = []
        while len(runs) < 3 and sum(each.get("wall", self.limit) for each in runs) < 0.3:
            runs.append(run([*cap, self.programs / "tidemark", *map(str, arguments)], self.limit)[0])
        self.record("command", feature, name, min(runs, key=lambda each: each.get("wall", 0)))
