"""Timing whole processes, and printing Markdown tables."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SEQDET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release/seqdet"
Command = list[object]
# Before a command, it turns off the TF32 products of seqdet on CUDA.
EXACT: Command = ["env", "NVIDIA_TF32_OVERRIDE=0"]


@dataclass
class Timing:
    seconds: float
    core_seconds: float
    megabytes: float
    output: str
    errors: str


def timed(command: Command, directory: Path | None = None) -> Timing:
    """The times and the peak memory of a whole process. If it fails, so does this one."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start_time = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors, cwd=directory)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        output.seek(0)
        errors.seek(0)
        messages = errors.read()
        # A training run that is timed for a few steps ends with a score near zero.
        if status and "is near zero" not in messages:
            sys.exit(messages)
        return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read(), messages)


def fastest(commands: list[Command], rounds: int) -> list[Timing]:
    """Each command's best of `rounds`, taken in turns."""
    turns = [[timed(command) for command in commands] for _ in range(rounds)]
    return [min(timings, key=lambda timing: timing.seconds) for timings in zip(*turns)]


def marginal(repeated: Callable[[int], Command], times: int, start: int = 1) -> Timing:
    """The times of one more repetition, which leaves out starting and loading."""
    few, many = timed(repeated(start)), timed(repeated(start + times))
    seconds, core_seconds = many.seconds - few.seconds, many.core_seconds - few.core_seconds
    return replace(many, seconds=seconds / times, core_seconds=core_seconds / times)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))
