#!/usr/bin/env python3
"""Counts the kernel launches and the reads, each of which waits for the device, of a binary with `--features wgpu`.

It sets breakpoints on cubecl's wgpu server, so it needs gdb and nm. lavapipe can stand in for a GPU.
"""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from timing import ROOT, SEQDET, Command, header, row, timed

# The demangled name of the function at which each event is recorded.
EVENTS = {
    "L": r"<cubecl_wgpu::\S+WgpuServer as \S+ComputeServer>::launch",
    "R": r"<cubecl_wgpu::\S+WgpuServer as \S+ComputeServer>::read",
    "S": r"<.*BackendTrainStep<.*> as \S+TrainStep>::step",
    "P": r"<.*Network<.*> as \S+Predictor>::predict",
}
SMALL_RUN: dict[str, object] = {
    "steps": 100,
    "batch": 2,
    "crop": 64,
    "checkpoint_minutes": 60,
    "validation": {"times": 1, "pictures": 1},
    "synth": {"plain": True},
}
# The paper's twelve Transformer layers, narrow and on a small backbone, since lavapipe is slow.
FLAT = {
    "layout": "flat",
    "trunk": {"kind": "compact", "widths": [8, 16, 16, 16], "depths": [1, 1, 1, 1]},
    "transformer": {"width": 32, "heads": 2, "hidden": 64, "layers": 6},
    "instances": 2,
    "length": 8,
    "size": 64,
    "longest": 64,
}
DIRECTORY_SIZE = 32


def trace_events(binary: Path, arguments: Command) -> str:
    """The events of one process, in order. It is ended after the first read of its third training step."""
    listings = [subprocess.check_output(["nm", "-p", *flags, binary], text=True) for flags in ([], ["--demangle"])]
    script = ["set language c", "set $steps = 0"]
    actions = {"S": "set $steps = $steps + 1", "R": "if $steps > 2\nquit\nend"}
    for mangled, demangled in zip(*map(str.splitlines, listings)):
        for event, pattern in EVENTS.items():
            if re.fullmatch(pattern, demangled[19:]):
                commands = ["silent", f"echo @{event}\\n", actions.get(event, ""), "continue"]
                script += [f"break *'{mangled[19:]}'", "commands", *commands, "end"]
    with tempfile.NamedTemporaryFile("w") as file:
        print(*script, "run", sep="\n", file=file, flush=True)
        gdb: Command = ["gdb", "--batch", "--command", file.name, "--args", binary]
        output = timed([*gdb, *arguments, "--device", "wgpu", "--threads", 1]).output
    return "".join(re.findall(r"@([A-Z])$", output, re.MULTILINE))


def print_counts(name: str, events: str, divisor: int = 1) -> None:
    row(name, *(f"{events.count(event) / divisor:.4g}" for event in "LR"))


def build_training(directory: Path, recipe: dict[str, object]) -> Command:
    directory.mkdir()
    (directory / "recipe.yaml").write_text(json.dumps(SMALL_RUN | recipe))
    return ["train", "--task", "spts", "--config", directory / "recipe.yaml", "--out", directory]


def count_step(name: str, binary: Path, arguments: Command) -> None:
    """Launches are queued, so a step is counted from its first read to that of the next."""
    second, third = trace_events(binary, arguments).split("S")[2:]
    print_counts(name, second[second.index("R") :] + third[: third.index("R")])


def count_images(name: str, binary: Path, arguments: Command, images: list[Path]) -> None:
    events = trace_events(binary, ["run", "--task", "spts", *arguments, *images])
    print_counts(name, events[events.index("P") :], len(images))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seqdet", type=Path, default=SEQDET)
    parser.add_argument("--layouts", nargs="+", choices=["anchored", "flat"], default=["anchored", "flat"])
    args = parser.parse_args()
    binary = args.seqdet.resolve()
    image = ROOT / "tests/fixtures/reading/signs.png"
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        header("Work", "Launches", "Reads")
        if "anchored" in args.layouts:
            count_step("Anchored: a training step", binary, build_training(directory / "anchored", {}))
            count_images("Anchored: one image", binary, [], [image])
        if "flat" in args.layouts:
            flat: dict[str, object] = {"architecture": FLAT, "optimiser": {"method": "adamw"}}
            count_step("Flat: a training step", binary, build_training(directory / "flat", flat))
            timed([binary, *build_training(directory / "model", flat | {"steps": 1}), "--device", "cpu"])
            model: Command = ["--model", directory / "model/model.safetensors"]
            copies = [Path(shutil.copy(image, directory / f"{index}.png")) for index in range(DIRECTORY_SIZE)]
            count_images("Flat: one image", binary, model, [image])
            count_images(f"Flat: each of {DIRECTORY_SIZE} images", binary, model, copies)


if __name__ == "__main__":
    main()
