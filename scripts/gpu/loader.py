"""Batches of the crops that `seqdet train --export-crops` writes to named pipes."""

import fcntl
import json
import queue
import threading
from pathlib import Path
from typing import Any

import torch
from network import CROP_SIDE, ROW_COUNT, ROW_WIDTH, get_grid_side
from torch import Tensor

IMAGE_BYTES = CROP_SIDE * CROP_SIDE * 3
ROW_VALUES = ROW_COUNT * ROW_WIDTH
CHUNK_SIZE = 8
REPLAY_BATCH_COUNT = 400


def split_batch(batch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The images, heatmap targets and teacher-forcing rows in `batch`, which is [crops, bytes]."""
    images = batch[:, :IMAGE_BYTES].contiguous().view(-1, CROP_SIDE, CROP_SIDE, 3)
    targets = batch[:, IMAGE_BYTES:].contiguous().view(torch.float32)
    heatmaps = targets[:, :-ROW_VALUES].unflatten(1, (-1, 4)).contiguous()
    return images, heatmaps, targets[:, -ROW_VALUES:].unflatten(1, (-1, ROW_WIDTH)).contiguous()


class Loader:
    """Fills batches with new crops, and up to two thirds with recent ones where the exporter is slower than the GPU."""

    def __init__(self, pipes: list[Path], batch_size: int, device: str) -> None:
        self.batch_size = batch_size
        self.crop_count = 0
        self.cards: queue.Queue[dict[str, Any]] = queue.Queue()
        self.free: queue.Queue[Tensor] = queue.Queue()
        self.ready: queue.Queue[Tensor] = queue.Queue()
        self.stream = torch.cuda.Stream() if device == "cuda" else None
        for path in pipes:
            threading.Thread(target=self.read_pipe, args=(path,), daemon=True).start()
        self.card = self.cards.get()
        self.crop_bytes = IMAGE_BYTES + 4 * (4 * get_grid_side(self.card) ** 2 + ROW_VALUES)
        self.replay = torch.empty(REPLAY_BATCH_COUNT * batch_size, self.crop_bytes, dtype=torch.uint8, device=device)
        for _ in range(6 * batch_size // CHUNK_SIZE + len(pipes)):
            self.free.put(torch.empty(CHUNK_SIZE, self.crop_bytes, dtype=torch.uint8, pin_memory=device == "cuda"))

    def read_pipe(self, path: Path) -> None:
        with path.open("rb") as pipe:
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)
            self.cards.put(json.loads(pipe.readline()))
            while True:
                chunk = self.free.get()
                view = memoryview(chunk.numpy()).cast("B")
                while view:
                    byte_count = pipe.readinto(view)
                    if not byte_count:
                        return
                    view = view[byte_count:]
                self.ready.put(chunk)

    def load_batch(self, batch: Tensor) -> None:
        """Uploads on a stream of its own, so that it overlaps the step that is running. Then queues the copy."""
        chunk_count = self.batch_size // CHUNK_SIZE
        if self.crop_count > len(self.replay) // 10:
            chunk_count = min(chunk_count, max(self.ready.qsize(), chunk_count // 3))
        chunks = [self.ready.get() for _ in range(chunk_count)]
        indices = torch.randint(min(self.crop_count + 1, len(self.replay)), (self.batch_size,))
        indices[: chunk_count * CHUNK_SIZE] = torch.arange(chunk_count * CHUNK_SIZE) + self.crop_count
        with torch.cuda.stream(self.stream):
            for chunk in chunks:
                self.replay[self.crop_count % len(self.replay) :][:CHUNK_SIZE].copy_(chunk, non_blocking=True)
                self.crop_count += CHUNK_SIZE
        if self.stream:
            self.stream.synchronize()
        for chunk in chunks:
            self.free.put(chunk)
        torch.index_select(self.replay, 0, (indices % len(self.replay)).to(batch.device), out=batch)
