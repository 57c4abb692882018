"""The loop that trains several networks side by side on one GPU, for a given time."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import torch
import yaml
from loader import IMAGE_BYTES, Loader, split_batch
from network import Network
from optimizer import Optimizer
from torch import Tensor

WARM_UP_STEPS = 200
# The last fraction of the run, over which the learning rate falls to zero.
COOL_DOWN = 0.85
LOG_SECONDS = 30
SAVE_SECONDS = 90
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"

# From images, heatmap targets, rows and the run's progress, to the total loss and a row of metrics for each network.
LossFunction = Callable[[Tensor, Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


def build_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--pipes", type=Path, nargs="+", required=True)
    parser.add_argument("--out", type=Path, required=True, help="gets a model for each recipe, with its name")
    parser.add_argument("--minutes", type=float, required=True, help="the time limit, start-up included")
    parser.add_argument("--progress", type=float, default=0, help="the fraction of the schedule that is done")
    parser.add_argument("--batch", type=int, default=192, help="a multiple of 8")
    parser.add_argument("--no-compile", action="store_true")
    parser.add_argument("--no-graph", action="store_true")
    return parser


def capture_graph(take_step: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """`take_step` as one CUDA graph."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            take_step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        metrics = take_step()

    def replay_graph() -> Tensor:
        graph.replay()
        return metrics

    return replay_graph


class Trainer:
    """Trains a network for each of `args.recipes`."""

    def __init__(self, args: argparse.Namespace) -> None:
        torch.manual_seed(0)
        torch.set_num_threads(1)
        torch.backends.cudnn.benchmark = True
        self.args = args
        self.deadline = time.time() + 60 * args.minutes
        self.loader = Loader(args.pipes, args.batch, DEVICE)
        self.recipes = [yaml.safe_load(path.read_text()) for path in args.recipes]
        card = self.loader.card
        self.cards = [card | {"architecture": card["architecture"] | recipe["architecture"]} for recipe in self.recipes]

    def train_networks(self, networks: list[Network], compute_losses: LossFunction) -> None:
        args = self.args
        optimizers = [Optimizer(network, recipe["optimiser"]) for network, recipe in zip(networks, self.recipes)]
        device_progress = torch.zeros((), device=DEVICE)
        # Compilation runs on noise, at a learning rate of zero, while the exporter aligns the labels.
        batch = torch.zeros(args.batch, self.loader.crop_bytes, dtype=torch.uint8, device=DEVICE)
        batch[:, :IMAGE_BYTES].random_()
        loss_function = compute_losses if args.no_compile else torch.compile(compute_losses, dynamic=False)

        def take_eager_step() -> Tensor:
            total, metrics = loss_function(*split_batch(batch), device_progress)
            for optimizer in optimizers:
                for value in optimizer.parameters:
                    value.grad = None
            total.backward()
            for optimizer in optimizers:
                optimizer.apply_gradients()
            return metrics

        take_step = take_eager_step if args.no_graph else capture_graph(take_eager_step)
        print(f"compiled with {self.deadline - time.time():.0f} s left", flush=True)
        self.loader.load_batch(batch)

        start = last_log = last_save = time.time()
        step, progress, history = 0, args.progress, []
        while progress < 1:
            for optimizer in optimizers:
                optimizer.set_rate(min((step + 1) / WARM_UP_STEPS, 1, (1 - progress) / COOL_DOWN))
            device_progress.fill_(progress)
            metrics = take_step()
            self.loader.load_batch(batch)
            history.append(metrics.cpu())
            assert history[-1].isfinite().all(), f"the loss is not finite at step {step}: {history[-1]}"
            step += 1
            now = time.time()
            progress = args.progress + (1 - args.progress) * (now - start) / max(self.deadline - start, 1e-9)
            if now - last_log > LOG_SECONDS or step == 50 or progress >= 1:
                means = [" ".join(f"{value:.3f}" for value in row) for row in torch.stack(history).mean(0).tolist()]
                counts = (
                    f"{now - start:.0f} s, progress {progress:.3f}, step {step}, {self.loader.crop_count} new crops"
                )
                print(counts, *means, sep=" | ", flush=True)
                last_log, history = now, []
            if now - last_save > SAVE_SECONDS or progress >= 1:
                for network, recipe_path in zip(networks, args.recipes):
                    network.save(args.out / f"{recipe_path.stem}.safetensors")
                last_save = now
