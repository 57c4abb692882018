#!/usr/bin/env python3
"""Trains the object model on one GPU, and distils DINOv2's patch features into it at the same time.

The crops and their targets come from `seqdet train --export-crops`. The result is a model file that still needs
`seqdet calibrate`. scripts/train-models.sh has the whole command.
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from network import CROP_SIDE, Network, Output, load_weights
from torch import Tensor
from training_loop import DEVICE, Trainer, build_parser
from transformers import Dinov2Model

TEACHER_WIDTH = 384
TEACHER_SIDE = CROP_SIDE * 14 // 16
DISTILLATION_WEIGHT = 4
MIDDLE_WIDTH = 96
COARSE_WIDTH = 960


class ObjectNetwork(Network):
    """The network on MobileNetV4-Conv-Small, whose shapes come from the saved weights. All of them are trained."""

    def add_backbone(self) -> list[int]:
        self.pixel_mean = torch.tensor([123.7, 116.3, 103.5], device=self.device)
        self.pixel_std = torch.tensor([58.4, 57.1, 57.4], device=self.device)
        for name, value in self.saved.items():
            if name.startswith("trunk."):
                self.add_weight(name, value.clone())
                if value.dim() == 4 and value.shape[2] > 1:
                    self.matrix_names.append(name)
        self.add_linear("distillation.features", self.config["memory"], TEACHER_WIDTH)
        self.add_linear("distillation.coarse", COARSE_WIDTH, 4 * TEACHER_WIDTH)
        return [self.config["memory"], MIDDLE_WIDTH, COARSE_WIDTH]

    def normalize_pixels(self, images: Tensor) -> Tensor:
        return ((images.float() - self.pixel_mean) / self.pixel_std).permute(0, 3, 1, 2)

    def apply_plain_block(self, name: str, x: Tensor, stride: int = 1) -> Tensor:
        return self.apply_conv_norm(f"trunk.blocks.{name}.conv", f"trunk.blocks.{name}.bn1", x, stride).relu()

    def apply_stage(self, stage: int, x: Tensor) -> Tensor:
        """Six universal inverted bottlenecks, the first of which halves the map."""
        for block in range(6):
            y = x
            for layer in ("dw_start", "pw_exp", "dw_mid", "pw_proj"):
                name = f"trunk.blocks.{stage}.{block}.{layer}"
                if name + ".conv.weight" in self.weights:
                    y = self.apply_conv_norm(
                        name + ".conv", name + ".bn", y, 2 if (block, layer) == (0, "dw_mid") else 1
                    )
                    y = y.relu() if layer in ("pw_exp", "dw_mid") else y
            x = x + y if block else y
        return x

    def compute_maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        x = self.apply_conv_norm("trunk.conv_stem", "trunk.bn1", self.normalize_pixels(images), 2).relu()
        for name, stride in (("0.0", 2), ("0.1", 1), ("1.0", 2), ("1.1", 1)):
            x = self.apply_plain_block(name, x, stride)
        middle = self.apply_stage(2, x)
        coarse = self.apply_plain_block("4.0", self.apply_stage(3, middle))
        return self.merge_maps(middle, F.dropout2d(coarse, self.config["dropout"])), coarse

    def compute_distillation_loss(self, output: Output, expected: Tensor) -> Tensor:
        """The cosine distance from `expected`, [crops, cells, channels], of linear projections of two maps."""
        blocks = self.apply_linear("distillation.coarse", output.coarse_map.permute(0, 2, 3, 1))
        from_coarse = blocks.unflatten(-1, (2, 2, -1)).transpose(2, 3).reshape(expected.shape)
        projections = torch.stack([from_coarse, self.apply_linear("distillation.features", output.features)])
        return 1 - F.cosine_similarity(projections.float(), expected[None], -1).mean()

    def save(self, path: Path) -> None:
        weights = self.weights
        self.weights = {name: value for name, value in weights.items() if not name.startswith("distillation.")}
        super().save(path)
        self.weights = weights


def jitter_saturation(images: Tensor) -> Tensor:
    gray = images.float().mean(-1, keepdim=True)
    saturation = 1.5 * torch.rand(len(images), 1, 1, 1, device=images.device).sqrt()
    return (gray + saturation * (images - gray)).clamp(0, 255)


def main() -> None:
    parser = build_parser(__doc__)
    parser.add_argument("--recipes", type=Path, nargs="+", required=True)
    parser.add_argument("--init", type=Path, required=True, help="a model whose backbone the networks start from")
    parser.add_argument("--teacher", default="facebook/dinov2-small")
    args = parser.parse_args()
    trainer = Trainer(args)
    backbone = {name: value for name, value in load_weights(args.init).items() if name.startswith("trunk.")}
    networks = [ObjectNetwork(card, backbone, DEVICE) for card in trainer.cards]
    teacher = Dinov2Model.from_pretrained(args.teacher).float().to(DEVICE).requires_grad_(False)

    def compute_losses(images: Tensor, heatmap_targets: Tensor, rows: Tensor, _: Tensor) -> tuple[Tensor, Tensor]:
        images = jitter_saturation(images)
        pixels = F.interpolate(networks[0].normalize_pixels(images), TEACHER_SIDE, mode="bilinear")
        losses, metrics = [], []
        with torch.autocast("cuda", torch.bfloat16, enabled=DEVICE == "cuda", cache_enabled=False):
            expected = teacher(pixels).last_hidden_state[:, 1:].float()
            for network in networks:
                output = network.compute_loss(images, heatmap_targets, rows)
                distillation_loss = network.compute_distillation_loss(output, expected)
                losses.append(output.loss + DISTILLATION_WEIGHT * distillation_loss)
                metrics.append(torch.cat([output.metrics, distillation_loss.detach()[None]]))
        return torch.stack(losses).sum(), torch.stack(metrics)

    trainer.train_networks(list(networks), compute_losses)


if __name__ == "__main__":
    main()
