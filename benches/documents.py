#!/usr/bin/env python3
"""Times the Python package against the command, and measures the peak memory of long scans.

documents.py python SEQDET_BINARY IMAGE_DIRECTORY   needs the installed package, and an idle machine
documents.py memory SEQDET_BINARY PAGE_IMAGE [--pages 10 100] [--format jsonl]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from timeit import repeat

from PIL import Image

A4_AT_300_DPI = (2480, 3508)
READ_DIRECTORY = "import seqdet, sys; list(seqdet.Detector('spts').detect_pages(sys.argv[1]))"


def compare_python(binary: Path, directory: Path) -> None:
    """Prints the best of three wall-clock times. Both processes' times include their start and loading the model."""
    import seqdet

    commands: list[list[str | Path]] = [
        [binary, "run", "--format", "jsonl", directory],
        [sys.executable, "-c", READ_DIRECTORY, directory],
    ]
    runs = [partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True) for command in commands]
    command_time, python_time = (min(repeat(run, number=1, repeat=3)) for run in runs)
    print(f"command {command_time:.2f} s, Python {python_time:.2f} s: {python_time / command_time - 1:+.1%}")

    detector = seqdet.Detector("spts", threads=1)

    def read_directory(thread_count: int) -> None:
        with ThreadPoolExecutor(thread_count) as pool:
            list(pool.map(detector.detect, sorted(directory.iterdir())))

    one, two = (min(repeat(partial(read_directory, count), number=1, repeat=3)) for count in (1, 2))
    print(f"one Python thread {one:.2f} s, two {two:.2f} s: {one / two:.2f}x")


def measure_memory(binary: Path, page_image: Path, page_counts: list[int], output_format: str) -> None:
    """Prints the peak resident memory for PDF files that repeat `page_image` as a colour JPEG scan of A4 at 300 dpi."""
    page = Image.open(page_image).convert("RGB").resize(A4_AT_300_DPI)
    for page_count in page_counts:
        with tempfile.TemporaryDirectory() as directory:
            scan = Path(directory, "scan.pdf")
            page.save(scan, save_all=True, append_images=[page] * (page_count - 1), resolution=300)
            output = ["--out", f"{directory}/out"] if output_format == "pdf" else []
            start = time.perf_counter()
            with subprocess.Popen(
                [binary, "run", "--threads", "2", "--format", output_format, *output, scan], stdout=subprocess.DEVNULL
            ) as process:
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit("seqdet failed")
            print(
                f"{page_count} pages, {scan.stat().st_size / 1e6:.0f} MB: peak {usage.ru_maxrss * 1024 / 1e6:.0f} MB, "
                f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, {time.perf_counter() - start:.0f} s"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=["python", "memory"])
    parser.add_argument("binary", type=Path)
    parser.add_argument("input", type=Path)
    parser.add_argument("--pages", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--format", default="jsonl")
    args = parser.parse_args()
    if args.benchmark == "python":
        compare_python(args.binary.absolute(), args.input)
    else:
        measure_memory(args.binary.absolute(), args.input, args.pages, args.format)


if __name__ == "__main__":
    main()
