#!/usr/bin/env python3
"""Averages the weights of a model and of a model that was trained on from it (a model soup; Wortsman et al., 2022).

Either may be a checkpoint. The result has the card of the second, and 16 bits a weight wherever the values fit.
"""

import argparse
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

MAX_HALF_VALUE = 6e4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", type=Path)
    parser.add_argument("later", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--later-fraction", type=float, default=0.5)
    args = parser.parse_args()
    tensors = {}
    with safe_open(args.earlier, "np") as earlier, safe_open(args.later, "np") as later:
        names = later.keys()
        for name in (name for name in names if not name.startswith(("optimiser.", "run."))):
            start, end = (model.get_tensor(name).astype(np.float32) for model in (earlier, later))
            if start.shape != end.shape:
                parser.error(f"{name} has the shapes {start.shape} and {end.shape}")
            mean = start + args.later_fraction * (end - start)
            tensors[name] = mean.astype(np.float16) if np.abs(mean).max() < MAX_HALF_VALUE else mean
        metadata = {key: later.metadata()[key] for key in ("seqdet.format", "seqdet.card")}
    save_file(tensors, args.out, metadata)


if __name__ == "__main__":
    main()
