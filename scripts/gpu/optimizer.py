"""seqdet's optimiser in PyTorch."""

from collections import defaultdict

import torch
from network import Network
from torch import Tensor

MAX_GRADIENT_NORM = 5
MOMENTUM = 0.92
WEIGHT_DECAY = 0.05


def orthogonalize(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz iterations on each of `matrices`."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    x = x.bfloat16() if x.is_cuda else x
    x = x.mT if is_tall else x
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x.mT if is_tall else x).float().contiguous()


class Optimizer:
    """Muon for matrices, batched by shape, and AdamW for the rest. It never synchronises with the host."""

    def __init__(self, network: Network, config: dict[str, float]) -> None:
        """`config` is a recipe's `optimiser` section."""
        self.peak_rate = config["learning_rate"]
        self.trunk_rate = config.get("trunk_rate", 1.0)
        self.rates = {is_trunk: torch.zeros((), device=network.device) for is_trunk in (False, True)}
        trained = {name: value for name, value in network.weights.items() if value.requires_grad}
        self.parameters = list(trained.values())
        groups = defaultdict(list)
        others = defaultdict(list)
        for name, value in trained.items():
            is_trunk = name.startswith("trunk.")
            if name in network.matrix_names:
                groups[is_trunk, value.flatten(0, -2).shape].append(value)
            else:
                others[is_trunk].append(value)
        self.groups = [
            (group, torch.zeros(len(group), *shape, device=network.device), self.rates[is_trunk])
            for (is_trunk, shape), group in groups.items()
        ]
        self.adam = torch.optim.AdamW(
            [{"params": group, "lr": self.rates[is_trunk]} for is_trunk, group in others.items()],
            betas=(0.9, 0.98),
            weight_decay=0.0,
            fused=True,
            capturable=network.device == "cuda",
        )

    def set_rate(self, fraction: float) -> None:
        """Sets the learning rates to `fraction` of their peaks."""
        self.rates[False].fill_(self.peak_rate * fraction)
        self.rates[True].fill_(self.peak_rate * self.trunk_rate * fraction)

    def apply_gradients(self) -> None:
        with torch.no_grad():
            gradients = [value.grad for value in self.parameters]
            norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
            torch._foreach_mul_(gradients, (MAX_GRADIENT_NORM / norm).clamp_max(1))
            self.adam.step()
            for group, momentum, rate in self.groups:
                gradient = torch.stack([value.grad.flatten(0, -2) for value in group])
                direction = orthogonalize(momentum.mul_(MOMENTUM).add_(gradient) * MOMENTUM + gradient)
                updates = direction * (rate * 0.2 * max(gradient.shape[1:]) ** 0.5)
                torch._foreach_mul_(group, 1 - WEIGHT_DECAY * rate)
                torch._foreach_sub_(group, [update.view_as(value) for update, value in zip(updates, group)])
