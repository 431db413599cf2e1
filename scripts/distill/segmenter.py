"""The segmenter: a box-prompted U-Net for masks, ripeness and "is it an apple"; how it learns."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import camera
import paint
from dataset import Box, Fruit, Picture, Pixels, box_around
from layers import brief_floats, conv, normalise, upsample
from pool import Pool
from view import View, log_uniform

SIDE = 64
CONTEXT = 1.5  # the crop's side, over the prompt box's longer side
BATCH = 64
LEARNING_RATE = 4e-3
_STAGE = 112  # scenes are composed at this size, then cropped as a detector's box would crop them
_ACROSS = _STAGE / 2  # the staged fruit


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


def untrained() -> Network:
    return Network()


class _Stage:
    """One object in the middle of a small picture, with labels that follow what is done to it."""

    def __init__(self, pool: Pool, picture: Picture, fruit: Fruit) -> None:
        self.pool, self.rng, self.fruit, self.ripe = pool, pool.rng, fruit, fruit.ripe
        view = View(fruit.centre, _ACROSS / fruit.side, _STAGE, pool.rng, tilt=0.6)
        self.rgb, self.box = view.rgb(picture), view.boxes([fruit.box])[0]
        self.visible = self.whole = np.zeros((_STAGE, _STAGE), np.uint8)
        if fruit.visible is not None:
            self.visible = view.mask(fruit, fruit.visible)
            self.whole = self.visible if fruit.whole is None else view.mask(fruit, fruit.whole)

    def change_skin(self) -> None:
        rng, fruit = self.rng, self.fruit
        if fruit.is_apple:
            if rng.random() < (0.45 if fruit.unoccluded else 0.15):
                self.rgb, self.ripe = paint.cultivar(self.rgb, self.visible, rng)
            if rng.random() < 0.2:
                self.rgb = paint.glint(self.rgb, self.visible, _ACROSS, rng)
        elif fruit.unoccluded and rng.random() < 0.3:
            felt, self.whole = paint.tennis_ball(_STAGE, _ACROSS, rng)
            self.rgb, self.visible = paint.blend(self._backdrop(), felt, self.whole), self.whole
        elif rng.random() < 0.4:
            self.rgb = paint.green_skin(self.rgb, self.visible, rng)
        if rng.random() < 0.12:
            self.rgb = paint.backlight(self.rgb, self.visible, rng)

    def _backdrop(self) -> Pixels:
        behind = self.pool.foliage(_STAGE)
        return paint.add_clutter(behind, _ACROSS, self.rng) if self.rng.random() < 0.5 else behind

    def _neighbour(self, nearest: float) -> tuple[Pixels, Pixels]:
        angle, reach = self.rng.uniform(0, math.tau), _ACROSS * self.rng.uniform(nearest, 1)
        at = _STAGE / 2 + reach * np.array([math.cos(angle), math.sin(angle)])
        return self.pool.cut_out(_STAGE, at, _ACROSS * self.rng.uniform(0.8, 1.2))

    def move(self) -> None:
        """Puts something else behind the fruit."""
        behind = self._backdrop() if self.rng.random() < 0.7 else self.rgb
        if self.rng.random() < 0.4:
            behind = paint.blend(behind, *self._neighbour(0.6))
        self.rgb = paint.blend(behind, self.rgb, self.visible)

    def hide(self) -> None:
        """Lays leaves, branches or another fruit over the fruit, leaving a quarter or more."""
        rng, least = self.rng, 0.25 * self.whole.sum()
        for _ in range(rng.randint(1, 5)):
            kind = rng.random()
            over, mask = self._neighbour(0.5) if kind < 0.15 else self.pool.cover(self.rgb, _ACROSS)
            if kind > 0.94:  # the picture's edge
                over, mask = np.zeros_like(over), np.zeros_like(mask)
                np.rot90(mask, rng.randrange(4))[: int(_STAGE * rng.uniform(0.25, 0.55))] = 255
            left = paint.without(self.visible, mask)
            if left.sum() < least:
                continue
            if rng.random() < 0.4:
                cast = np.roll(
                    cv2.blur(mask, (7, 7)), (rng.randint(-6, 6), rng.randint(-6, 6)), (0, 1)
                )
                self.rgb = paint.blend(
                    self.rgb, paint.gained(self.rgb, rng.uniform(0.4, 0.9)), cast
                )
            self.rgb, self.visible = paint.blend(self.rgb, over, mask), left

    def replace(self) -> None:
        """Shows bare foliage or a thing that is no fruit, in place of a decoy."""
        self.rgb = self._backdrop()
        if self.rng.random() < 0.6:
            rgb, mask = paint.thing(_STAGE, (_STAGE / 2, _STAGE / 2), 0.8 * _ACROSS, self.rng)
            self.rgb = paint.blend(self.rgb, rgb, mask)

    def prompt(self) -> Box:
        """A box as a detector or a person might draw it: round one piece, all, or the whole."""
        rng, box = self.rng, self.box
        if self.visible.max() > 127:
            tight = box_around(_largest_piece(self.visible) if rng.random() < 0.2 else self.visible)
            wide = box if self.fruit.whole is None else box_around(self.whole)
            box = tight + min(max(rng.uniform(-0.8, 1.2), 0), 1) * (wide - tight)
        loose = np.array([-1, -1, 1, 1]) * rng.triangular(-0.04, 0.11, 0)
        return box + max(box[2:] - box[:2]) * (loose + [rng.gauss(0, 0.025) for _ in range(4)])


def _largest_piece(mask: Pixels) -> Pixels:
    _, pieces, facts, _ = cv2.connectedComponentsWithStats((mask > 127).astype(np.uint8))
    return mask * (pieces == 1 + facts[1:, cv2.CC_STAT_AREA].argmax())


def _crop(stage: Pixels, box: Box) -> Pixels:
    zoom = SIDE / CONTEXT / max(box[2:] - box[:2])
    x, y = SIDE / 2 - 0.5 - zoom * ((box[:2] + box[2:]) / 2 - 0.5)
    return cv2.warpAffine(stage, np.array([[zoom, 0, x], [0, zoom, y]]), (SIDE, SIDE))


def sample(pool: Pool) -> tuple[Pixels, ...]:
    """A crop, its box's reach in cells, its masks, its traits, and which labels are known."""
    rng = pool.rng
    kinds = [pool.apples, pool.masked, pool.unoccluded, pool.balls, pool.decoys]
    shares = [share * any(kind) for share, kind in zip([9, 20, 46, 9, 12], kinds, strict=True)]
    picture, fruit = pool.fruit(rng.choices(kinds, shares)[0])
    no_fruit = rng.random() < 0.07
    stage = _Stage(pool, picture, Fruit(fruit.box, is_apple=False) if no_fruit else fruit)
    fruit = stage.fruit
    if no_fruit:
        stage.replace()
    if fruit.visible is not None:
        stage.change_skin()
        if fruit.unoccluded and rng.random() < 0.25:
            stage.move()
        if rng.random() < (0.65 if fruit.unoccluded else 0.08):
            stage.hide()
    if rng.random() < 0.15:
        stage.rgb = paint.dapple(stage.rgb, rng)

    box = stage.prompt()
    rgb = _crop(stage.rgb, box)
    if rng.random() < 0.2:  # a fruit that is few pixels across
        small = int(log_uniform(rng, 24, 56))
        rgb = cv2.resize(
            cv2.resize(rgb, (small, small), interpolation=cv2.INTER_AREA), (SIDE, SIDE)
        )
    size = box[2:] - box[:2]
    reach = (SIDE / CONTEXT / 2 * size / max(size)).astype("f")
    masks = np.stack([_crop(stage.visible, box), _crop(stage.whole, box)])
    traits = np.array([bool(stage.ripe), fruit.is_apple], "f")
    known = [label is not None for label in (fruit.visible, fruit.whole, stage.ripe, True)]
    return rgb, reach, masks, traits, np.array(known, "f")


def _prompt(reach: Tensor) -> Tensor:
    """How much of each cell the box covers."""
    from_middle = (torch.arange(SIDE, device=reach.device) + 0.5 - SIDE / 2).abs()
    across, down = (reach[..., None] - from_middle + 0.5).clamp(0, 1).unbind(1)
    return down[:, None, :, None] * across[:, None, None, :]


def losses(
    network: nn.Module, rgb: Tensor, reach: Tensor, masks: Tensor, traits: Tensor, known: Tensor
) -> dict[str, Tensor]:
    """Cross-entropy on each output where its label is known, and the masks' soft overlap."""
    crops = torch.cat([normalise(camera.vary(rgb, keep_hue=True)), _prompt(reach)], 1)
    with brief_floats(rgb.device):
        logits, trait_logits = network(crops.contiguous(memory_format=torch.channels_last))
    logits, masks = logits.float().contiguous(), masks / 255
    entropy = functional.binary_cross_entropy_with_logits
    by_cell, chance = entropy(logits, masks, reduction="none"), logits.sigmoid()
    shared = (chance * masks).sum((2, 3))
    missed = 1 - shared / (chance.square().sum((2, 3)) + masks.square().sum((2, 3)) - shared + 1)
    by_mask = by_cell.mean((2, 3)) + 0.3 * missed
    by_trait = entropy(trait_logits.float(), 0.005 + 0.99 * traits, reduction="none")
    means = (torch.cat([by_mask, by_trait], 1) * known).sum(0) / known.sum(0).clamp(min=1)
    # Where the whole fruit is unknown, it still takes in all that is visible.
    within = (by_cell[:, 1] * (masks[:, 0] == 1)).mean((1, 2)) * (1 - known[:, 1])
    return {
        "visible": 8 * means[0],
        "whole": 5 * (means[1] + within.mean()),
        "ripe": means[2],
        "apple": 2 * means[3],
    }
