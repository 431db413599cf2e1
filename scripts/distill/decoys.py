"""Finds the leaves and gaps that an earlier detector takes for fruit, to train against."""

from pathlib import Path
from random import Random

import cv2
import numpy as np
import torch
from torch import nn
from torch.nn import functional

import detector
from augment import relight
from dataset import Box, Picture, Pixels, red_share
from layers import normalise
from view import log_uniform

# Above this band, what has no box is too often a fruit that the labels missed.
LOWEST_SCORE, HIGHEST_SCORE = 0.17, 0.55
LOOKS = 3


def _boxes(network: nn.Module, rgb: Pixels, scale: float) -> list[Box]:
    extent = np.array(rgb.shape[1::-1])
    size = (extent * scale / 16).round().astype(int) * 16
    small = cv2.resize(rgb, (size[0], size[1]), interpolation=cv2.INTER_AREA)
    cells = network(normalise(torch.from_numpy(small[None])))[0]
    heat = cells[:1].sigmoid()
    peaks = (heat == functional.max_pool2d(heat, 3, 1, 1)) & (heat > LOWEST_SCORE)
    boxes = []
    for _, row, column in (peaks & (heat < HIGHEST_SCORE)).nonzero().tolist():
        values = cells[:, row, column].numpy()
        centre, reach = values[1:3] + [column + 0.5, row + 0.5], np.exp(values[3:]) / 2
        corners = np.stack([centre - reach, centre + reach]) * detector.STRIDE * extent / size
        boxes.append(corners.flatten())
    return boxes


@torch.no_grad()
def mine(pictures: list[Picture], checkpoint: Path) -> None:
    """Fills in each picture's `decoys`."""
    network, rng = detector.Network().eval(), Random(0)
    network.load_state_dict(torch.load(checkpoint)["weights"])
    for picture in pictures * LOOKS:
        for box in _boxes(network, relight(picture.half, rng, 0.12), log_uniform(rng, 0.55, 1.1)):
            left, top, right, bottom = np.maximum(box, 0).astype(int)
            # Sets that box every apple of the near row still leave out the far row's.
            far_fruit = picture.exhaustive and red_share(picture.half[top:bottom, left:right]) > 0.2
            if picture.is_bare(2 * box) and not far_fruit:
                picture.decoys.append(2 * box)
