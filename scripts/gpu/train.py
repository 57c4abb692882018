#!/usr/bin/env python3
"""Trains a large text model on one GPU, and distils it into smaller ones at the same time.

The crops and their targets come from `seqdet train --export-crops`. The results are model files that still need
`seqdet calibrate`. scripts/train-models.sh has the whole command.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from network import Network, Output, load_weights
from torch import Tensor
from training_loop import DEVICE, Trainer, build_parser

TEMPERATURE = 2


def compute_distillation_loss(teacher: Output, student: Output, heatmap_targets: Tensor, rows: Tensor) -> Tensor:
    """The KL divergence of the tokens, and a focal cross-entropy of the heatmaps."""
    expected = (teacher.token_log_probabilities.detach() / TEMPERATURE).log_softmax(-1)
    actual = (student.token_log_probabilities / TEMPERATURE).log_softmax(-1)
    is_valid = rows[..., 0]
    token_loss = ((expected.exp() * (expected - actual)).sum(-1) * is_valid).sum() / is_valid.sum().clamp_min(1)
    heatmap = teacher.heatmap_logits.detach().sigmoid()
    heatmap_loss = F.binary_cross_entropy_with_logits(student.heatmap_logits, heatmap, reduction="none")
    heatmap_loss = (heatmap_loss * (student.heatmap_logits.detach().sigmoid() - heatmap).abs()).sum()
    word_count = (heatmap_targets[..., 0] > 0).sum().clamp_min(len(rows))
    return TEMPERATURE**2 * token_loss + 0.5 * heatmap_loss / word_count


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--recipes", type=Path, nargs="+", required=True, help="the teacher's, then each student's")
    parser.add_argument("--teacher-init", type=Path)
    parser.add_argument("--student-init", type=Path, help="a model that may be narrower and shallower")
    args = parser.parse_args()
    trainer = Trainer(args)
    paths = [args.teacher_init] + [args.student_init] * (len(args.recipes) - 1)
    saved = [load_weights(path) if path else {} for path in paths]
    networks = [Network(card, weights, DEVICE) for card, weights in zip(trainer.cards, saved)]

    def compute_losses(
        images: Tensor, heatmap_targets: Tensor, rows: Tensor, progress: Tensor
    ) -> tuple[Tensor, Tensor]:
        with torch.autocast("cuda", torch.bfloat16, enabled=DEVICE == "cuda", cache_enabled=False):
            teacher, *students = [network.compute_loss(images, heatmap_targets, rows) for network in networks]
        distillation_weight = ((progress - 0.15) / 0.1).clamp(0, 1)
        total = teacher.loss
        for student in students:
            distillation_loss = compute_distillation_loss(teacher, student, heatmap_targets, rows)
            total = total + student.loss + distillation_weight * distillation_loss
        return total, torch.stack([output.metrics for output in (teacher, *students)])

    trainer.train_networks(networks, compute_losses)


if __name__ == "__main__":
    main()
