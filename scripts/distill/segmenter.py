"""The segmenter: a box-prompted U-Net for masks, ripeness and "is it an apple"; how it learns."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from augment import add_clutter, any_colour, bar_mask, blend, leaf_mask, recolour, relight
from dataset import Box, Picture, Pixels, box_around
from layers import conv, upsample
from pool import Pool
from view import View, log_uniform

SIDE = 64
CONTEXT = 1.5  # the crop's side, over the prompt box's longer side
BATCH = 64
LEARNING_RATE = 4e-3
_STAGE = 112  # scenes are composed at this size, then cropped as a detector's box would crop them
_FROM_MIDDLE = np.abs(np.arange(SIDE, dtype=np.float32) + 0.5 - SIDE / 2)


class Network(nn.Module):
    """From RGB and the prompt plane: visible and whole-fruit logits, then ripe and apple logits."""

    def __init__(self) -> None:
        super().__init__()
        self.down32 = conv(4, 16, 4, 2)
        self.down16 = conv(16, 32, 3, 2)
        self.down8 = nn.Sequential(conv(32, 48, 3, 2), conv(48, 48, 3))
        self.down4 = nn.Sequential(conv(48, 64, 3, 2), conv(64, 64, 3))
        self.up4 = conv(64, 48, 3)
        self.up8 = conv(48, 32, 3)
        self.up16 = nn.Sequential(conv(32, 32, 3), conv(32, 16, 1))
        self.up32 = nn.Sequential(conv(16, 16, 3), nn.Conv2d(16, 8, 1), nn.PixelShuffle(2))
        self.traits = nn.Sequential(
            conv(64, 64, 3, 2), nn.Flatten(), nn.Linear(256, 64), nn.ReLU(), nn.Linear(64, 2)
        )

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        at32 = self.down32(crops)
        at16 = self.down16(at32)
        at8 = self.down8(at16)
        at4 = self.down4(at8)
        at8 = self.up8(at8 + upsample(self.up4(at4)))
        at16 = self.up16(at16 + upsample(at8))
        return self.up32(at32 + upsample(at16)), self.traits(at4)


def _hide(rgb: Pixels, visible: Pixels, picture: Picture, pool: Pool) -> tuple[Pixels, Pixels]:
    """Lays leaves, branches or another fruit over the staged fruit, leaving a quarter or more."""
    rng, across, least = pool.rng, _STAGE / 2, 0.25 * visible.sum()
    for _ in range(rng.randint(1, 3)):
        angle, kind = rng.uniform(0, math.tau), rng.random()
        reach = across * (rng.uniform(0.5, 0.95) if kind < 0.2 else rng.uniform(0.15, 0.7))
        at = (_STAGE / 2 + reach * math.cos(angle), _STAGE / 2 + reach * math.sin(angle))
        if kind < 0.2:
            over, mask, _ = pool.cut_out(_STAGE, np.array(at), across * rng.uniform(0.8, 1.2))
        elif kind < 0.4:
            over = pool.foliage(_STAGE, picture)
            over = cv2.addWeighted(over, 0.4, np.full_like(over, any_colour(rng)), 0.5, 0)
            mask = bar_mask(_STAGE, at, (3 * _STAGE, across * log_uniform(rng, 0.025, 0.35)), rng)
        else:
            over = pool.foliage(_STAGE, picture)
            mask = leaf_mask(_STAGE, at, across * rng.uniform(0.6, 1.5), rng)
        left = cv2.multiply(visible, 255 - mask, scale=1 / 255)
        if left.sum() > least:
            rgb, visible = blend(rgb, over, mask), left
    return rgb, visible


def _crop(stage: Pixels, box: Box) -> Pixels:
    zoom = SIDE / CONTEXT / max(box[2:] - box[:2])
    x, y = SIDE / 2 - 0.5 - zoom * ((box[:2] + box[2:]) / 2 - 0.5)
    return cv2.warpAffine(stage, np.array([[zoom, 0, x], [0, zoom, y]]), (SIDE, SIDE))


def _prompt(box: Box) -> Pixels:
    """How much of each crop pixel the box covers."""
    size = box[2:] - box[:2]
    across, down = (
        np.clip(r - _FROM_MIDDLE + 0.5, 0, 1) for r in SIDE / CONTEXT / 2 * size / max(size)
    )
    plane: Pixels = np.outer(down, across).astype(np.float32)
    return plane


def _background(pool: Pool) -> tuple[Pixels, ...]:
    rng = pool.rng
    rgb = pool.foliage(SIDE)
    if rng.random() < 0.3:
        rgb = add_clutter(rgb, SIDE / 3, rng)
    prompt = _prompt(np.array([0, 0, 1, log_uniform(rng, 0.6, 1.6)]))
    blank = np.zeros((2, SIDE, SIDE), np.float32)
    return relight(rgb, rng, 0.1), prompt, blank, np.zeros(2, "f"), np.array([0, 0, 0, 1], "f")


def sample(pool: Pool) -> tuple[Pixels, ...]:
    """A crop, its prompt, its masks, its traits, and which of those four labels are known."""
    rng = pool.rng
    kind = rng.random()
    if kind < 0.06:
        return _background(pool)
    kinds = [pool.fruits, pool.unoccluded, pool.masked, pool.decoys]
    picture, fruit = pool.fruit(rng.choices(kinds, [6, 26, 42, 26 * any(pool.decoys)])[0])
    ripe = fruit.ripe
    view = View(fruit.centre, _STAGE / 2 / fruit.side, _STAGE, rng, tilt=0.6)
    rgb, box = view.rgb(picture), view.box(fruit.box)
    visible = whole = np.zeros((_STAGE, _STAGE), np.uint8)
    if fruit.visible is not None:
        visible = view.mask(fruit, fruit.visible)
        whole = visible if fruit.whole is None else view.mask(fruit, fruit.whole)
        if rng.random() < (0.35 if fruit.unoccluded else 0.05):
            red = fruit.is_apple and rng.random() < 0.3
            rgb, ripe = recolour(rgb, visible, red, rng), red
        if fruit.unoccluded and rng.random() < 0.25:
            behind = pool.foliage(_STAGE)
            behind = add_clutter(behind, _STAGE / 2, rng) if rng.random() < 0.6 else behind
            rgb = blend(behind, rgb, visible)
        if fruit.unoccluded and rng.random() < 0.45:
            rgb, visible = _hide(rgb, visible, picture, pool)
        box = box_around(visible) if visible.max() > 127 else box
    side = max(box[2:] - box[:2])
    loose = np.array([-1, -1, 1, 1]) * rng.uniform(-0.03, 0.09)
    box = box + side * (loose + [rng.gauss(0, 0.03) for _ in range(4)])

    rgb = _crop(rgb, box)
    if rng.random() < 0.25:  # a fruit that is few pixels across
        small = rng.randint(26, 52)
        rgb = cv2.resize(
            cv2.resize(rgb, (small, small), interpolation=cv2.INTER_AREA), (SIDE, SIDE)
        )
    masks = np.stack([_crop(visible, box), _crop(whole, box)]).astype(np.float32) / 255
    traits = np.array([bool(ripe), fruit.is_apple], "f")
    known = [label is not None for label in (fruit.visible, fruit.whole, ripe, True)]
    return relight(rgb, rng, 0.07), _prompt(box), masks, traits, np.array(known, "f")


def losses(
    network: nn.Module, rgb: Tensor, prompt: Tensor, masks: Tensor, traits: Tensor, known: Tensor
) -> dict[str, Tensor]:
    """Cross-entropy on each output, where its label is known."""
    crops = torch.cat([rgb, prompt[:, None]], 1).contiguous(memory_format=torch.channels_last)
    mask_logits, trait_logits = network(crops)
    entropy = functional.binary_cross_entropy_with_logits
    by_mask = entropy(mask_logits.float(), masks, reduction="none").mean((2, 3))
    by_trait = entropy(trait_logits.float(), 0.01 + 0.98 * traits, reduction="none")
    means = (torch.cat([by_mask, by_trait], 1) * known).sum(0) / known.sum(0).clamp(min=1)
    return {"visible": 8 * means[0], "whole": 5 * means[1], "ripe": means[2], "apple": means[3]}
