#!/usr/bin/env python3
"""Tesseract at its defaults, in processes of one thread, writing seqdet's JSON Lines.

    tesseract.py DIRECTORY [--processes N] > predictions.jsonl

Seconds per image go to standard error.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def read_words(path: Path) -> list[dict[str, object]]:
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    table = subprocess.check_output(
        ["tesseract", path, "-", "tsv"], text=True, env=environment, stderr=subprocess.DEVNULL
    )
    return [
        {
            "point": [int(row["left"]) + int(row["width"]) / 2, int(row["top"]) + int(row["height"]) / 2],
            "text": row["text"].strip(),
            "score": float(row["conf"]) / 100,
        }
        for row in csv.DictReader(table.splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
        if (row["text"] or "").strip()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--processes", type=int, default=2)
    args = parser.parse_args()
    paths = sorted(args.directory.iterdir())
    start_time = time.perf_counter()
    with ThreadPoolExecutor(args.processes) as pool:
        for path, instances in zip(paths, pool.map(read_words, paths)):
            print(json.dumps({"image": str(path), "instances": instances}))
    print(f"{(time.perf_counter() - start_time) / len(paths):.4f} s/image", file=sys.stderr)


if __name__ == "__main__":
    main()
