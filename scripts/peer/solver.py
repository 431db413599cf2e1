"""Times trimming, the longest segment and RANSAC as batched PyTorch, copies included."""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

FRUIT = 50
HYPOTHESES = 1000
TOLERANCE_M = 0.010
ENOUGH = 0.9
WARM_UP = 5


def solve(points: Tensor) -> Tensor:
    """Each fruit's longest segment and the diameter of its winning sphere, in metres."""
    count, device = points.shape[1], points.device
    low, high = (((count - 1) * percent + 50) // 100 for percent in (30, 70))
    band = points[..., 2].argsort(1)[:, low : high + 1]
    kept = points.gather(1, band[..., None].expand(-1, -1, 3))
    kept = kept - kept.mean(1, keepdim=True)  # cdist multiplies matrices, and would lose digits
    longest = torch.cdist(kept, kept).amax((1, 2))

    corners = kept[:, torch.randint(kept.shape[1], (HYPOTHESES, 4), device=device)]
    edges = corners[:, :, 1:] - corners[:, :, :1]
    normals = torch.linalg.cross(edges.roll(-1, 2), edges.roll(-2, 2))
    volume = (edges[:, :, 0] * normals[:, :, 0]).sum(-1, keepdim=True)
    offset = (normals * edges.square().sum(-1, keepdim=True)).sum(2) / (2 * volume)
    radius = offset.norm(dim=-1)
    heights = torch.cdist(corners[:, :, 0] + offset, kept).sub_(radius[..., None]).abs_()
    inliers = (heights <= TOLERANCE_M).sum(2).clamp(max=int(np.ceil(ENOUGH * kept.shape[1])))
    return torch.stack([longest, 2 * radius.gather(1, inliers.argmax(1, keepdim=True))[:, 0]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("points", type=Path, help="from examples/time_solver.rs")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--rounds", type=int, default=200)
    args = parser.parse_args()
    points = torch.from_numpy(np.fromfile(args.points, np.float32).reshape(FRUIT, -1, 3))
    if args.device != "cpu":
        points = points.pin_memory()
    times = []
    for _ in range(WARM_UP + args.rounds):
        started = time.perf_counter()
        solve(points.to(args.device, non_blocking=True)).cpu()
        times.append(1000 * (time.perf_counter() - started))
    median = statistics.median(times[WARM_UP:])
    print(f"| the same in PyTorch {torch.__version__}, {args.device} | {median:.3f} ms |")


if __name__ == "__main__":
    main()
