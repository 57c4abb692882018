#!/usr/bin/env python3
"""Scores the reading order in the output of `seqdet run --task hts --format jsonl`.

reading_order.py receipts LABELS.jsonl PREDICTIONS.jsonl   amounts that follow TOTAL, CASH or CHANGE on their line
reading_order.py pages LABELS.jsonl PREDICTIONS.jsonl      pages of scripts/pages.py with every word in order
"""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Word = dict[str, Any]

ROW_LABEL = re.compile(r"(TOTAL|CASH|CHANGE)\W*", re.IGNORECASE)
AMOUNT = re.compile(r"\D{0,3}[\d,]*\d\.\d\d")


def read_records(path: Path) -> dict[str, list[Word]]:
    records = map(json.loads, path.read_text().splitlines())
    return {Path(record["image"]).name: record["instances"] for record in records}


def find_prediction(label: Word, predictions: list[Word]) -> int | None:
    """The index of the prediction that has the text of `label` and a point inside its box."""
    left, top, right, bottom = label["rect"]
    for index, word in enumerate(predictions):
        x, y = word["point"]
        if left <= x <= right and top <= y <= bottom and word["text"].upper() == label["text"].upper():
            return index
    return None


def list_rows(labels: list[Word]) -> Iterator[tuple[Word, Word]]:
    """Each row label with the amount on its right that overlaps it most, by half of its height at least."""

    def measure_overlap(a: Word, b: Word) -> float:
        overlap = min(a["rect"][3], b["rect"][3]) - max(a["rect"][1], b["rect"][1])
        return float(overlap / min(a["rect"][3] - a["rect"][1], b["rect"][3] - b["rect"][1]))

    amounts = [word for word in labels if AMOUNT.fullmatch(word["text"])]
    for label in (word for word in labels if ROW_LABEL.fullmatch(word["text"])):
        candidates = [(measure_overlap(label, word), word) for word in amounts if word["rect"][0] > label["rect"][0]]
        overlap, amount = max(candidates, key=lambda candidate: candidate[0], default=(0.0, label))
        if overlap >= 0.5:
            yield label, amount


def check_receipt(labels: list[Word], predictions: list[Word]) -> Iterator[tuple[str, bool]]:
    for row in list_rows(labels):
        label, amount = (find_prediction(word, predictions) for word in row)
        if label is not None and amount is not None:
            is_in_order = label < amount and predictions[label]["line"] == predictions[amount]["line"]
            yield " ".join(word["text"] for word in row), is_in_order


def check_page(labels: list[Word], predictions: list[Word]) -> Iterator[tuple[str, bool]]:
    indices = [index for word in labels if (index := find_prediction(word, predictions)) is not None]
    yield f"{len(indices)} words", indices == sorted(indices)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["receipts", "pages"])
    parser.add_argument("labels", type=Path)
    parser.add_argument("predictions", type=Path)
    args = parser.parse_args()
    labels = read_records(args.labels)
    check = check_receipt if args.kind == "receipts" else check_page
    results = []
    for name, predictions in read_records(args.predictions).items():
        for description, is_in_order in check(labels[name], predictions):
            results.append(is_in_order)
            if not is_in_order:
                print(f"{name}: out of order: {description}")
    print(f"{sum(results)} of {len(results)} in order")


if __name__ == "__main__":
    main()
