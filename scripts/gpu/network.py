"""The anchored network and its loss in PyTorch, with seqdet's tensor names and model file.

Each crop has a fixed number of teacher-forcing rows, so that a step has static shapes.
framework/src/layout/anchored/training/export.rs defines the columns of a row.
"""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

CROP_SIDE = 256
ROW_COUNT = 189
ROW_WIDTH = 32
HARD_NEGATIVE_COUNT = 3
ATTENTION_SPAN = 16
START_TOKEN = 1
FIRST_BIN = 2
FIRST_SYMBOL = 67
OFFSETS = [(x, y) for y in range(-6, 7) for x in range(-6, 7) if math.hypot(x, y) <= 6]


class Output(NamedTuple):
    """What a batch gives. `metrics` holds the loss's five parts, then token accuracy on synthetic and real crops."""

    loss: Tensor
    metrics: Tensor
    token_log_probabilities: Tensor
    heatmap_logits: Tensor
    features: Tensor
    coarse_map: Tensor


def get_grid_side(card: dict[str, Any]) -> int:
    """Cells along the side of a crop. Objects have larger cells than text."""
    return CROP_SIDE // (16 if card["symbols"][0] == "class" else 8)


def load_weights(path: Path) -> dict[str, Tensor]:
    with safe_open(path, "pt") as file:
        names = file.keys()
        return {name: file.get_tensor(name).float() for name in names}


class Network:
    """`weights` holds linear layers as [inputs, outputs] and filters as [height, width, inputs, outputs]."""

    def __init__(self, card: dict[str, Any], saved: dict[str, Tensor], device: str) -> None:
        self.card = card
        self.config = card["architecture"]
        self.grid_side = get_grid_side(card)
        self.saved = saved
        self.device = device
        self.weights: dict[str, Tensor] = {}
        self.matrix_names: list[str] = []
        self.offsets = torch.tensor(OFFSETS, dtype=torch.float32, device=device)
        self.add_encoder(self.add_backbone())
        self.add_decoder()

    def add_backbone(self) -> list[int]:
        """Returns its channels at strides 8, 16 and 32."""
        widths: list[int] = self.config["trunk"]["widths"]
        for stage, depth in enumerate(self.config["trunk"]["depths"]):
            self.add_conv(f"trunk.{stage}.shrink", widths[stage - 1] if stage else 3, widths[stage], 3 if stage else 6)
            for layer in range(depth):
                self.add_conv(f"trunk.{stage}.{layer}", widths[stage], widths[stage], 3)
        return widths[1:]

    def add_encoder(self, widths: list[int]) -> None:
        fine, middle, coarse = widths
        memory = self.config["memory"]
        for stride, inputs, outputs in ((32, coarse, middle), (16, middle, memory), (8, fine, memory)):
            if inputs != outputs:
                self.add_conv(f"adapt{stride}", inputs, outputs, 1)
        self.add_conv("merge", middle, middle, 3)
        for layer in range(self.config["refinements"]):
            self.add_conv(f"refine.{layer}", memory, memory, 3)
        self.add_conv("heat", memory, 32, 3)
        self.add_linear("heat.odds", 32, 2, is_matrix=False, bias=-4.0)
        self.add_norm("memory", memory)
        self.add_weight("outside", torch.zeros(1, memory))
        self.add_linear("namer", memory, len(self.card["symbols"][1]), is_matrix=False)

    def add_decoder(self) -> None:
        decoder, memory = self.config["decoder"], self.config["memory"]
        width, heads = decoder["width"], decoder["heads"]
        token_count = FIRST_SYMBOL + len(self.card["symbols"][1])
        for name, row_count in (("tokens", token_count), ("steps", 56), ("tasks", 1 + len(self.card["tasks"]))):
            self.add_weight(f"decoder.{name}.weight", torch.rand(row_count, width) - 0.5)
        self.add_linear("decoder.geometry.0", 8, width, is_matrix=False)
        self.add_linear("decoder.geometry.1", width, width)
        for layer in range(decoder["layers"]):
            prefix = f"decoder.layers.{layer}."
            for name in ("norm1", "norm2", "norm3"):
                self.add_norm(prefix + name, width)
            for name in ("query", "key", "value", "output"):
                self.add_linear(prefix + "attention." + name, width, width)
            self.add_weight(prefix + "cross.nearness", torch.ones(heads, 1))
            self.add_linear(prefix + "cross.query", width, heads * memory)
            self.add_linear(prefix + "cross.steer", width, heads * len(OFFSETS))
            self.add_linear(prefix + "cross.output", heads * memory, width)
            self.add_linear(prefix + "cross.whereabouts", heads * 2, width, is_matrix=False)
            self.add_linear(prefix + "widen", width, decoder["hidden"])
            self.add_linear(prefix + "narrow", decoder["hidden"], width)
        self.add_norm("decoder.layers.norm", width)
        self.add_linear("decoder.next", width, token_count, is_matrix=False)
        self.add_linear("decoder.corners.0", width, width)
        self.add_linear("decoder.corners.1", width, 8, is_matrix=False)

    def add_weight(self, name: str, initial: Tensor) -> None:
        """A saved tensor that is smaller than `initial` fills its leading part."""
        if name in self.saved:
            initial[tuple(map(slice, self.saved[name].shape))] = self.saved[name]
        self.weights[name] = initial.to(self.device).requires_grad_("running_" not in name)

    def get_initial_scale(self) -> float:
        """New weights of a network that grows from saved ones start small, so that it keeps what it has learned."""
        return 0.2 if "outside" in self.saved else 1.0

    def add_norm(self, name: str, width: int, weight: float = 1.0) -> None:
        self.add_weight(name + ".weight", torch.full((width,), weight))
        self.add_weight(name + ".bias", torch.zeros(width))

    def add_linear(self, name: str, inputs: int, outputs: int, is_matrix: bool = True, bias: float = 0.0) -> None:
        bound = self.get_initial_scale() / inputs**0.5
        self.add_weight(name + ".weight", (2 * torch.rand(inputs, outputs) - 1) * bound)
        self.add_weight(name + ".bias", torch.full((outputs,), bias))
        if is_matrix:
            self.matrix_names.append(name + ".weight")

    def add_conv(self, name: str, inputs: int, outputs: int, kernel_size: int) -> None:
        bound = 1 / (kernel_size * inputs**0.5)
        self.add_weight(name + ".conv.weight", (2 * torch.rand(kernel_size, kernel_size, inputs, outputs) - 1) * bound)
        self.matrix_names.append(name + ".conv.weight")
        self.add_norm(name + ".norm", outputs, self.get_initial_scale())
        self.add_weight(name + ".norm.running_mean", torch.zeros(outputs))
        self.add_weight(name + ".norm.running_var", torch.ones(outputs))

    def save(self, path: Path) -> None:
        """Writes a model file atomically, with 16 bits a weight wherever the values fit."""
        tensors = {name: value.detach().cpu().contiguous() for name, value in self.weights.items()}
        tensors = {name: value.half() if value.abs().max() < 6e4 else value for name, value in tensors.items()}
        save_file(tensors, path.with_suffix(".partial"), {"seqdet.format": "1", "seqdet.card": json.dumps(self.card)})
        path.with_suffix(".partial").replace(path)

    def apply_linear(self, name: str, x: Tensor) -> Tensor:
        return F.linear(x, self.weights[name + ".weight"].T, self.weights[name + ".bias"])

    def apply_norm(self, name: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], self.weights[name + ".weight"], self.weights[name + ".bias"])

    def apply_conv(self, name: str, x: Tensor, stride: int = 1) -> Tensor:
        """Convolution, batch normalisation and ReLU; the identity for an adapter that the model lacks."""
        if name + ".conv.weight" not in self.weights:
            return x
        return self.apply_conv_norm(name + ".conv", name + ".norm", x, stride).relu()

    def apply_conv_norm(self, conv_name: str, norm_name: str, x: Tensor, stride: int) -> Tensor:
        weight = self.weights[conv_name + ".weight"].permute(3, 2, 0, 1).contiguous(memory_format=torch.channels_last)
        x = F.conv2d(x, weight, None, stride, (weight.shape[-1] + 1 - stride) // 2, 1, x.shape[1] // weight.shape[1])
        norm = [self.weights[f"{norm_name}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")]
        return F.batch_norm(x, *norm, torch.is_grad_enabled(), 0.05)

    def compute_maps(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The map with a cell for each heatmap value, and the backbone's map at stride 32, of RGB bytes."""
        x = ((images.float() - 127) / 64).permute(0, 3, 1, 2)
        maps = []
        for stage, depth in enumerate(self.config["trunk"]["depths"]):
            x = self.apply_conv(f"trunk.{stage}.shrink", x, 2 if stage else 4)
            for layer in range(depth):
                x = x + self.apply_conv(f"trunk.{stage}.{layer}", x)
            maps.append(x)
        return upsample_add(self.apply_conv("adapt8", maps[1]), self.merge_maps(maps[2], maps[3])), maps[3]

    def merge_maps(self, middle: Tensor, coarse: Tensor) -> Tensor:
        merged = self.apply_conv("merge", upsample_add(middle, self.apply_conv("adapt32", coarse)))
        return self.apply_conv("adapt16", merged)

    def encode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Features [crops, cells, channels] and heatmap logits [crops, cells, 2] of a map."""
        for layer in range(self.config["refinements"]):
            x = x + self.apply_conv(f"refine.{layer}", x)
        heatmap = self.apply_linear("heat.odds", self.apply_conv("heat", x).permute(0, 2, 3, 1).flatten(1, 2))
        return self.apply_norm("memory", x.permute(0, 2, 3, 1).flatten(1, 2)), heatmap.float()

    def attend_to_tokens(self, prefix: str, x: Tensor, mask: Tensor) -> Tensor:
        shape = (self.config["decoder"]["heads"], -1)
        parts = [self.apply_linear(prefix + name, x) for name in ("query", "key", "value")]
        mixed = F.scaled_dot_product_attention(*[part.unflatten(-1, shape).transpose(1, 2) for part in parts], mask)
        return self.apply_linear(prefix + "output", mixed.transpose(1, 2).flatten(2))

    def attend_to_window(self, prefix: str, x: Tensor, memory: Tensor, cells: Tensor) -> tuple[Tensor, Tensor]:
        """The residual, and the pointer's log-probabilities [crops, rows, window]."""
        crop_count, row_count, _ = x.shape
        heads = self.config["decoder"]["heads"]
        queries = self.apply_linear(prefix + "query", x).reshape(crop_count, row_count * heads, -1)
        scores = (queries / memory.shape[-1] ** 0.5 @ memory.transpose(1, 2)).gather(2, cells)
        scores = scores.float().unflatten(1, (row_count, heads))
        scores = scores + self.apply_linear(prefix + "steer", x).unflatten(-1, (heads, -1))
        log_weights = (scores - self.weights[prefix + "nearness"] * self.offsets.square().sum(1) / 12.5).log_softmax(-1)
        weights = log_weights.exp()
        dense = memory.new_zeros(crop_count, row_count * heads, memory.shape[1])
        dense = dense.scatter_add(2, cells, weights.flatten(1, 2).to(memory.dtype))
        content = self.apply_linear(prefix + "output", (dense @ memory).reshape(crop_count, row_count, -1))
        positions = (weights[..., None, :] * self.offsets.T / 2).sum(-1).flatten(2)
        return content.float() + self.apply_linear(prefix + "whereabouts", positions), log_weights[:, :, 0]

    def decode(self, features: Tensor, rows: Tensor) -> tuple[Tensor, list[Tensor], Tensor]:
        """Token logits, each layer's pointer log-probabilities, and character corners."""
        crop_count, row_count, _ = rows.shape
        memory = torch.cat([features, self.weights["outside"].expand(crop_count, 8, -1)], 1)
        memory = memory.bfloat16() if memory.is_cuda else memory
        cells = get_cell_indices(rows[..., None, 2:4] + self.offsets, self.grid_side)
        cells = cells[:, :, None].expand(-1, -1, self.config["decoder"]["heads"], -1).flatten(1, 2)
        position = torch.arange(row_count, device=rows.device)
        distance = position[:, None] - position
        mask = ((distance >= 0) & (distance < ATTENTION_SPAN) & (position >= rows[..., 1:2]))[:, None]
        x = self.apply_linear("decoder.geometry.0", rows[..., 7:15]).relu()
        x = self.apply_linear("decoder.geometry.1", x).float()
        for column, name in enumerate(("tokens", "steps", "tasks"), 4):
            table = self.weights[f"decoder.{name}.weight"]
            x = x + (rows[..., column, None] == torch.arange(len(table), device=rows.device)).float() @ table
        pointers = []
        for layer in range(self.config["decoder"]["layers"]):
            prefix = f"decoder.layers.{layer}."
            x = x + self.attend_to_tokens(prefix + "attention.", self.apply_norm(prefix + "norm1", x), mask)
            normalized = self.apply_norm(prefix + "norm2", x)
            residual, pointer = self.attend_to_window(prefix + "cross.", normalized, memory, cells)
            pointers.append(pointer)
            x = x + residual
            hidden = self.apply_linear(prefix + "widen", self.apply_norm(prefix + "norm3", x)).relu()
            x = x + self.apply_linear(prefix + "narrow", hidden)
        x = self.apply_norm("decoder.layers.norm", x)
        corners = self.apply_linear("decoder.corners.1", self.apply_linear("decoder.corners.0", x).relu())
        return self.apply_linear("decoder.next", x).float(), pointers, corners.float()

    def compute_loss(self, images: Tensor, heatmap_targets: Tensor, rows: Tensor) -> Output:
        merged_map, coarse_map = self.compute_maps(images)
        features, heatmap = self.encode(merged_map)
        positive, negative = heatmap_targets[..., :2], heatmap_targets[..., 2:]
        log_yes, log_no = F.logsigmoid(heatmap), F.logsigmoid(-heatmap)
        heatmap_loss = -(positive * (2 * log_no).exp() * log_yes + negative * (2 * log_yes).exp() * log_no).sum()
        heatmap_loss = heatmap_loss / (positive[..., 0] > 0).sum().clamp_min(len(images))
        rows = torch.cat([rows, mine_hard_negatives(heatmap.detach()[..., 0], negative[..., 0], self.grid_side)], 1)
        logits, pointers, corners = self.decode(features, rows)

        is_valid, target = rows[..., 0], rows[..., 15].long()
        is_bin = (target >= FIRST_BIN) & (target < FIRST_SYMBOL)
        is_symbol = is_valid * ~is_bin
        log_probabilities = logits.log_softmax(-1)
        tokens = torch.arange(logits.shape[-1], device=rows.device)
        symbol_target = 0.99 * (tokens == target[..., None]) + 0.01 / len(tokens)
        bin_target = sum(
            0.15 * weight * (tokens == (target[..., None] + shift).clamp(FIRST_BIN, FIRST_SYMBOL - 1))
            for shift, weight in ((-1, 0.25), (0, 0.5), (1, 0.25))
        )
        token_target = torch.where(is_bin[..., None], bin_target, symbol_target)
        token_loss = -(token_target * log_probabilities * is_valid[..., None]).sum()

        spread = rows[..., 19]
        is_exact, is_estimate = rows[..., 16] * (spread == 0), rows[..., 16] * (spread > 0)
        gap = (self.offsets - rows[..., None, 17:19]).abs()
        bilinear = (1 - gap[..., 0]).clamp_min(0) * (1 - gap[..., 1]).clamp_min(0) * is_exact[..., None]
        log_gaussian = (-gap.square().sum(-1) / (2 * spread.clamp_min(0.1).square()[..., None])).clamp_min(-12)
        pointer_loss = -sum(
            (pointer.clamp_min(-16) * bilinear).sum() + ((pointer + log_gaussian).logsumexp(-1) * is_estimate).sum()
            for pointer in pointers
        ) / len(pointers)
        corner_loss = ((corners - rows[..., 21:29]).abs() * rows[..., 20:21]).sum()
        cells = get_cell_indices(rows[..., 2:4] + rows[..., 17:19].round(), self.grid_side).clamp_max(
            self.grid_side**2 - 1
        )
        cell_features = features.gather(1, cells[..., None].expand(-1, -1, features.shape[-1]))
        cell_classes = self.apply_linear("namer", cell_features).float().log_softmax(-1)
        class_loss = -(cell_classes * (tokens[FIRST_SYMBOL:] == target[..., None]) * is_exact[..., None]).sum()

        row_losses = torch.stack([token_loss, 0.5 * pointer_loss, 0.1 * corner_loss, 0.4 * class_loss])
        parts = torch.cat([heatmap_loss[None], row_losses / is_symbol.sum().clamp_min(len(images))])
        is_correct = logits.argmax(-1) == target
        groups = (is_symbol * (1 - rows[..., 29]), is_symbol * rows[..., 29])
        accuracies = torch.stack([(is_correct * group).sum() / group.sum().clamp_min(1) for group in groups])
        metrics = torch.cat([parts, accuracies]).detach()
        return Output(parts.sum(), metrics, log_probabilities[:, :ROW_COUNT], heatmap, features, coarse_map)


def upsample_add(fine: Tensor, coarse: Tensor) -> Tensor:
    blocks = fine.permute(0, 2, 3, 1).unflatten(2, (-1, 2)).unflatten(1, (-1, 2))
    return (blocks + coarse.permute(0, 2, 3, 1)[:, :, None, :, None]).flatten(3, 4).flatten(1, 2).permute(0, 3, 1, 2)


def get_cell_indices(points: Tensor, grid_side: int) -> Tensor:
    """Row-major indices of whole-cell `points`; the cell count for a point outside the crop."""
    is_inside = ((points >= 0) & (points < grid_side)).all(-1)
    return torch.where(is_inside, points[..., 1] * grid_side + points[..., 0], grid_side**2).long()


def mine_hard_negatives(logits: Tensor, negative: Tensor, grid_side: int) -> Tensor:
    """Rows whose target is the end token, at the background cells with the highest heatmap logits."""
    best, cells = torch.where(negative > 0.9, logits, -99.0).topk(HARD_NEGATIVE_COUNT, dim=1)
    starts = (ROW_COUNT + torch.arange(HARD_NEGATIVE_COUNT, device=logits.device)).expand_as(cells)
    columns = [best > -2, starts, cells % grid_side, cells // grid_side, torch.full_like(cells, START_TOKEN)]
    return F.pad(torch.stack([column.float() for column in columns], -1), (0, ROW_WIDTH - len(columns)))
