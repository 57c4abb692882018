"""Training and evaluation."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _native
from ._flags import format_flags
from ._inputs import FilePath


@dataclass(frozen=True)
class TrainingResult:
    """The trained model's file, and its held-out score before and after training."""

    model: Path
    before: float
    after: float
    steps: int
    minutes: float


def train(
    task: str | None = None,
    *,
    out: FilePath,
    data: FilePath | Sequence[FilePath] | None = None,
    data_weights: Sequence[float] | None = None,
    val: FilePath | None = None,
    label_format: str | None = None,
    images: FilePath | None = None,
    config: FilePath | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int | None = None,
    init: FilePath | None = None,
    max_minutes: float | None = None,
    resume: bool = False,
    device: str = "auto",
) -> TrainingResult:
    """Trains as `seqdet train` does. `settings` changes keys of the recipe, as `--set` does.

    Ctrl-C saves a checkpoint and raises `KeyboardInterrupt`.
    """
    options = dict(locals())
    options["set"] = [
        f"{key}={json.dumps(value, default=str)}" for key, value in (options.pop("settings") or {}).items()
    ]
    summary = json.loads(_native.train(format_flags(options)))
    return TrainingResult(**summary | {"model": Path(summary["model"])})


def evaluate(
    task: str | None = None,
    *,
    data: FilePath,
    model: FilePath | None = None,
    predictions: FilePath | None = None,
    only_predicted: bool = False,
    split: str | None = None,
    label_format: str | None = None,
    images: FilePath | None = None,
    rule: str | None = None,
    radius: float | None = None,
    word_spotting: bool = False,
    case_sensitive: bool = False,
    sweep: bool = False,
    min_score: float | None = None,
    max_instances: int | None = None,
    size: int | None = None,
    lexicon: FilePath | None = None,
    report: FilePath | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Scores a model or a file of predictions. The result is that of `seqdet eval --format json`."""
    scores: dict[str, Any] = json.loads(_native.evaluate(format_flags(locals())))
    return scores
