#!/usr/bin/env python3
"""Gives an anchored model with a compact backbone the depths of a recipe, for `seqdet train --init`.

Each new layer is a copy of the last of its stack, with a residual of almost zero, so the model reads nearly as it did.
The copies go before that layer, since the last layer of the decoder moves the cursor.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import save_file

RESIDUAL_SCALE = 0.01
# The tensors of a layer, without its prefix, that its residual is proportional to.
OUTPUT_TENSORS = ("norm.weight", "norm.bias", "attention.output.", "cross.output.", "cross.whereabouts.", "narrow.")


def get_layer_counts(architecture: dict[str, Any]) -> dict[str, int]:
    """The number of residual layers in each stack, by the prefix of its tensors' names."""
    stages = {f"trunk.{stage}": depth for stage, depth in enumerate(architecture["trunk"]["depths"])}
    return stages | {"refine": architecture["refinements"], "decoder.layers": architecture["decoder"]["layers"]}


def insert_layers(tensors: dict[str, NDArray[np.float32]], stack: str, old_count: int, new_count: int) -> None:
    prefix = f"{stack}.{old_count - 1}."
    last_layer = {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
    for index in range(old_count - 1, new_count):
        scale = RESIDUAL_SCALE if index < new_count - 1 else 1
        for name, value in last_layer.items():
            tensors[f"{stack}.{index}.{name}"] = value * (scale if name.startswith(OUTPUT_TENSORS) else 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("recipe", type=Path, help="states trunk.depths, refinements and decoder.layers")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    with safe_open(args.model, "np") as file:
        metadata, names = file.metadata(), file.keys()
        tensors = {name: file.get_tensor(name).astype(np.float32) for name in names}
    card = json.loads(metadata["seqdet.card"])
    architecture = card["architecture"]
    deeper = yaml.safe_load(args.recipe.read_text())["architecture"]
    new_counts = get_layer_counts(deeper)
    for stack, old_count in get_layer_counts(architecture).items():
        if new_counts[stack] < old_count or old_count == 0 < new_counts[stack]:
            parser.error(f"{stack} cannot grow from {old_count} layers to {new_counts[stack]}")
        insert_layers(tensors, stack, old_count, new_counts[stack])
    architecture["trunk"]["depths"] = deeper["trunk"]["depths"]
    architecture["refinements"] = deeper["refinements"]
    architecture["decoder"]["layers"] = deeper["decoder"]["layers"]
    save_file(tensors, args.out, metadata | {"seqdet.card": json.dumps(card)})


if __name__ == "__main__":
    main()
