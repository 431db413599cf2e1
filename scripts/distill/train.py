"""Trains one student, on a GPU if there is one.

Run again with the same checkpoint, it carries on where it stopped.
"""

import argparse
import math
import time
from collections import defaultdict
from pathlib import Path
from random import Random
from types import ModuleType

import cv2
import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader, Dataset, default_collate

import dataset
import detector
import segmenter
import survey
from layers import CPU_HAS_BFLOAT16, keep_wide_filters_in_floats, restore, training_device
from pool import Pool

STUDENTS = {"detector": detector, "segmenter": segmenter}
STEPS_A_CHECKPOINT = 250
WARM_UP_STEPS = 100


class Batches(Dataset[list[Tensor]]):
    """The batch of each step, which depends on the seed and the step's number alone."""

    def __init__(self, student: ModuleType, pool: Pool, seed: str) -> None:
        self.sample, self.size, self.pool, self.seed = student.sample, student.BATCH, pool, seed

    def __getitem__(self, step: int) -> list[Tensor]:
        self.pool.rng.seed(f"{self.seed} {step}")
        return list(default_collate([self.sample(self.pool) for _ in range(self.size)]))


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("student", choices=STUDENTS)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--init", type=Path, help="start from this checkpoint's weights")
    parser.add_argument("--rate", type=float, default=1, help="scales the learning rate")
    parser.add_argument("--surveys", type=Path, help="holds what survey.py found in each set")
    parser.add_argument(
        "--data", nargs=2, metavar=("FOLDER", "SHARE"), action="append", required=True
    )
    return parser.parse_args()


def gather(args: argparse.Namespace) -> Pool:
    sets = []
    for folder, share in args.data:
        pictures = dataset.load(Path(folder))
        if args.surveys and not pictures[0].rendered:
            file = args.surveys / f"{Path(folder).name}.json"
            survey.apply(file, pictures, far_row=args.student == "segmenter")
        sets.append((pictures, float(share)))
    return Pool(sets, Random())


def main() -> None:
    args = arguments()
    cv2.setNumThreads(0)
    torch.manual_seed(0)
    student, device = STUDENTS[args.student], training_device()
    network = restore(student.Network(), args.init) if args.init else student.untrained()
    network = network.to(device, memory_format=torch.channels_last).train()
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.995), use_buffers=True)

    if CPU_HAS_BFLOAT16:
        keep_wide_filters_in_floats(network)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.03, fused=True)
    parts = {"network": network, "average": average, "optimiser": optimiser}
    done = 0
    if args.checkpoint.exists():
        saved = torch.load(args.checkpoint, device)
        done = saved["step"]
        for name, part in parts.items():
            part.load_state_dict(saved[name])

    steps = range(done + 1, args.steps + 1)
    # A GPU learns faster than one core composes samples.
    workers = cv2.getNumberOfCPUs() // 2 if device.type == "cuda" else 0
    batches = Batches(student, gather(args), args.checkpoint.stem)
    loader = DataLoader(batches, batch_size=None, sampler=steps, num_workers=workers)
    started = time.monotonic()
    totals: dict[str, float] = defaultdict(float)
    for step, batch in zip(steps, loader, strict=True):
        decay = 0.505 + 0.495 * math.cos(math.pi * step / args.steps)
        rate = args.rate * student.LEARNING_RATE
        optimiser.param_groups[0]["lr"] = rate * min(step / WARM_UP_STEPS, decay)
        losses = student.losses(network, *(column.to(device) for column in batch))
        optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step()
        average.update_parameters(network)
        for name, loss in losses.items():
            totals[name] += loss.item() / STEPS_A_CHECKPOINT
        if step % STEPS_A_CHECKPOINT == 0 or step == args.steps:
            state = {name: part.state_dict() for name, part in parts.items()}
            partial = args.checkpoint.with_suffix(".partial")
            torch.save({**state, "step": step, "weights": average.module.state_dict()}, partial)
            partial.replace(args.checkpoint)
            report = " ".join(f"{name} {total:.3f}" for name, total in totals.items())
            print(f"step {step} after {time.monotonic() - started:.0f} s: {report}", flush=True)
            totals.clear()


if __name__ == "__main__":
    main()
