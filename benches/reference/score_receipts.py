#!/usr/bin/env python3
"""Scores predictions on SROIE against its own labels, which are upper-cased lines.

    score_receipts.py PREDICTIONS.jsonl LINES_DIRECTORY

The directory has STEM.csv for each image, with rows of 8 coordinates and a text. Each receipt is a bag of
alphanumeric runs. The output is their F, and the recall of numbers of 8 digits or more, in percent.
"""

import argparse
import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path


def count_runs(texts: Iterable[str]) -> Counter[str]:
    return Counter(run for text in texts for run in re.findall(r"[A-Z0-9]+", text.upper()))


def count_long_numbers(runs: Counter[str]) -> int:
    return sum(count for run, count in runs.items() if re.fullmatch(r"\d{8,}", run))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("predictions", type=Path)
    parser.add_argument("lines_directory", type=Path)
    args = parser.parse_args()
    matched: Counter[str] = Counter()
    predicted: Counter[str] = Counter()
    expected: Counter[str] = Counter()
    for record in map(json.loads, args.predictions.read_text("utf-8-sig").splitlines()):
        label_path = args.lines_directory / f"{Path(record['image']).stem}.csv"
        rows = label_path.read_text("utf-8-sig", errors="replace").splitlines()
        label_runs = count_runs(row.split(",", 8)[-1] for row in rows)
        predicted_runs = count_runs(word["text"] for word in record["instances"])
        matched += label_runs & predicted_runs
        predicted += predicted_runs
        expected += label_runs
    f_score = 200 * matched.total() / max(predicted.total() + expected.total(), 1)
    number_recall = 100 * count_long_numbers(matched) / max(count_long_numbers(expected), 1)
    print(json.dumps({"f": round(f_score, 1), "long_numbers": round(number_recall, 1)}))


if __name__ == "__main__":
    main()
