"""Runs the `tidemark` command, which does all the analysis."""

import importlib.metadata
import json
import os
import shutil
import subprocess
from typing import Any

from ._errors import PlanError


def _command_of_wheel() -> str | None:
    """Its environment need not be on PATH, as in a notebook or a batch job."""
    for distribution in importlib.metadata.distributions(name="tidemark"):
        for file in distribution.files or ():
            if file.match("bin/tidemark"):
                # `pip install --target` records the command's place before it moves it there.
                places = (distribution.locate_file(file), distribution.locate_file("bin/tidemark"))
                return next(filter(None, (shutil.which(str(place)) for place in places)), None)
    return None


def run_command(*words: object) -> dict[str, Any]:
    """Gives its JSON. Raises PlanError with its message if it refuses, or if nothing fits."""
    program = os.environ.get("TIDEMARK") or _command_of_wheel() or shutil.which("tidemark")
    if not program:
        raise PlanError("the `tidemark` command is not on PATH; install the wheel, or name it in the variable TIDEMARK")
    done = subprocess.run([program, *map(str, words)], capture_output=True, text=True, check=False)
    if done.returncode:
        raise PlanError(done.stderr.strip().removeprefix("tidemark: "))
    return dict(json.loads(done.stdout)) if "--json" in words else {}
