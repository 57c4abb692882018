#!/usr/bin/env python3
"""Labels images with the 20 VOC classes by DETR (Carion et al., 2020), and writes seqdet's JSON Lines.

    scripts/label_objects.py IMAGE... > labels.jsonl

A doubtful detection is marked `difficult`, so that training takes it neither as an object nor as background.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForObjectDetection

TEACHER = "facebook/detr-resnet-50"
IMAGE_SIDE = 384
MIN_SCORE = 0.45
MIN_CONFIDENT_SCORE = 0.8
SHARED_CLASSES = ("bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "dog", "horse", "person")
VOC_CLASSES = {name: name for name in (*SHARED_CLASSES, "sheep", "train")} | {
    "airplane": "aeroplane",
    "couch": "sofa",
    "dining table": "diningtable",
    "motorcycle": "motorbike",
    "potted plant": "pottedplant",
    "tv": "tvmonitor",
}


def convert_detections(detections: dict[str, torch.Tensor], names: dict[int, str]) -> Iterator[dict[str, Any]]:
    for score, index, box in zip(*(detections[key].tolist() for key in ("scores", "labels", "boxes"))):
        if names[index] in VOC_CLASSES:
            rect = [round(value, 1) for value in box]
            yield {"label": VOC_CLASSES[names[index]], "rect": rect, "difficult": score < MIN_CONFIDENT_SCORE}


def main() -> None:
    processor = AutoImageProcessor.from_pretrained(TEACHER, size={"height": IMAGE_SIDE, "width": IMAGE_SIDE})
    model = AutoModelForObjectDetection.from_pretrained(TEACHER).eval().to(memory_format=torch.channels_last)
    for path in map(Path, sys.argv[1:]):
        image = Image.open(path).convert("RGB")
        with torch.inference_mode():
            output = model(**processor(image, return_tensors="pt"))
        (detections,) = processor.post_process_object_detection(output, MIN_SCORE, [(image.height, image.width)])
        instances = list(convert_detections(detections, model.config.id2label))
        print(json.dumps({"image": str(path.resolve()), "instances": instances}), flush=True)


if __name__ == "__main__":
    main()
