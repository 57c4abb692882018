#!/usr/bin/env python3
"""Times seqdet beside RapidOCR and Tesseract, alternating, and prints Markdown tables.

    side_by_side.py DIRECTORY... [--peers NAME...] [--backgrounds DIRECTORY]

Each directory holds `images/` and labels. Run it with a Python that has rapidocr and openvino, with `tesseract` on
the path, after `cargo build --release`, on an idle machine with two cores.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from timing import ROOT, SEQDET, Command, fastest, header, marginal, row, timed

PEERS = {
    "rapid-openvino": ["rapid.py", "--threads", "2", "--engine", "openvino"],
    "rapid-onnx": ["rapid.py", "--threads", "2"],
    "tesseract": ["tesseract.py", "--processes", "2"],
}


def build_seqdet_command(images: Path, threads: int) -> Command:
    return [SEQDET, "run", "--task", "spts", "--format", "jsonl", "--threads", threads, images]


def build_peer_command(peer: str, images: Path) -> Command:
    script, *flags = PEERS[peer]
    return [sys.executable, ROOT / "benches" / script, images, *flags]


def compute_f_score(predictions: str, directory: Path) -> float:
    """Total-Text is scored by word spotting, as is usual."""
    with tempfile.NamedTemporaryFile("w", suffix=".jsonl") as file:
        file.write(predictions)
        file.flush()
        spotting = ["--word-spotting"] if "totaltext" in str(directory).lower() else []
        command: Command = [
            SEQDET,
            "eval",
            "--data",
            directory,
            "--predictions",
            file.name,
            "--format",
            "json",
            *spotting,
        ]
        return float(json.loads(timed(command).output)["f"])


def time_directory(directory: Path, peers: list[str], rounds: int) -> None:
    images = directory / "images"
    commands = [build_seqdet_command(images, 2), build_seqdet_command(images, 1)]
    two, one, *others = fastest(commands + [build_peer_command(peer, images) for peer in peers], rounds)
    name = "/".join(directory.parts[-2:])
    image_count = len(two.output.splitlines())
    own_seconds = two.seconds / image_count
    # A peer's own time leaves out Python's start-up and RapidOCR's; seqdet's includes its own.
    results = [("seqdet", two, own_seconds), ("seqdet, one thread", one, one.seconds / image_count)]
    results += [(peer, timing, float(timing.errors.split()[-2])) for peer, timing in zip(peers, others)]
    for program, timing, seconds in results:
        f_score = compute_f_score(timing.output, directory)
        row(name, program, f"{seconds:.3f}", f"{seconds / own_seconds:.2f}x", f"{f_score:.1f}", round(timing.megabytes))


def time_single_image(image: Path, peers: list[str], rounds: int, scratch: Path) -> None:
    (scratch / image.name).symlink_to(image.resolve())
    timings = fastest([build_seqdet_command(image, 2)] + [build_peer_command(peer, scratch) for peer in peers], rounds)
    for program, timing in zip(["seqdet", *peers], timings):
        ratio = f"{timing.seconds / timings[0].seconds:.2f}x"
        row("One image, whole process", program, f"{timing.seconds:.3f}", ratio, "", round(timing.megabytes))


def time_generator(backgrounds: Path, scratch: Path) -> None:
    header("Generator", "Per core-second")

    def scenes(count: int) -> Command:
        flags: Command = ["--width", 256, "--height", 256, "--backgrounds", backgrounds]
        return [SEQDET, "synth", "--count", count, "--out", scratch / str(count), *flags]

    row("Crops of 256x256 drawn and saved", f"{1 / marginal(scenes, 2000, 4000).core_seconds:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directories", type=Path, nargs="*")
    parser.add_argument("--image", type=Path, default=ROOT / "examples/sign.jpg")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=["rapid-openvino", "tesseract"])
    parser.add_argument("--backgrounds", type=Path, help="a directory of JPEG photographs, to time the generator")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        header("Work", "Program", "Seconds an image", "Over seqdet's", "F", "Peak MB")
        for labelled_directory in args.directories:
            time_directory(labelled_directory.resolve(), args.peers, args.rounds)
        time_single_image(args.image, args.peers, args.rounds, scratch)
        if args.backgrounds:
            time_generator(args.backgrounds.resolve(), scratch)


if __name__ == "__main__":
    main()
