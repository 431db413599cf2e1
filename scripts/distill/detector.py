"""The detector: a centre heat map at stride 8 with a box for each cell, and how it learns."""

import cv2
import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from augment import add_clutter, blend, leaf_mask, relight
from dataset import Box, Pixels, box_around
from layers import conv, separable, upsample
from pool import Pool
from view import View, log_uniform

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
STRIDE = 8
SIDE = 192
CELLS = SIDE // STRIDE
BATCH = 24
LEARNING_RATE = 2e-3
_CENTRES = np.arange(CELLS, dtype=np.float32) + 0.5


class Network(nn.Module):
    """Each cell gives a logit, the centre's offset from its own, and log size, in cells."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            BACKBONE, pretrained=True, features_only=True, out_indices=(2, 3)
        )
        self.backbone.blocks = self.backbone.blocks[:3]
        self.fine = conv(64, 48, 1)
        self.coarse = conv(96, 48, 1)
        last = nn.Conv2d(48, 5, 1)
        assert last.bias is not None
        last.bias.data = torch.tensor([-4.0, 0, 0, 1, 1])
        self.head = nn.Sequential(separable(48), separable(48), last)

    def forward(self, image: Tensor) -> Tensor:
        fine, coarse = self.backbone(image)
        cells: Tensor = self.head(self.fine(fine) + upsample(self.coarse(coarse)))
        return cells


def _cells_under(box: Box) -> tuple[slice, slice]:
    left, top, right, bottom = np.clip(np.round(box / STRIDE), 0, CELLS).astype(int)
    return slice(top, bottom), slice(left, right)


def _paste(rgb: Pixels, boxes: list[Box], across: float, pool: Pool) -> tuple[Pixels, list[Box]]:
    """Adds cut-out fruit clear of `boxes`, some behind a leaf, and returns their boxes."""
    rng = pool.rng
    apples: list[Box] = []
    for _ in range(rng.randint(1, 5)):
        size = min(across * log_uniform(rng, 0.75, 1.35), SIDE / 2)
        side = int(size * 1.3) + 2
        corner = np.array([rng.randrange(SIDE - side), rng.randrange(SIDE - side)])
        middle = corner + side / 2
        if any(np.hypot(*((b[:2] + b[2:]) / 2 - middle)) < 0.85 * size for b in boxes + apples):
            continue
        skin, mask, _ = pool.cut_out(side, np.full(2, side / 2), size)
        if rng.random() < 0.4:
            at = (rng.choice([0.15, 0.85]) * side, rng.uniform(0, side))
            mask = cv2.subtract(mask, leaf_mask(side, at, size * rng.uniform(0.7, 1.3), rng))
        window = rgb[corner[1] : corner[1] + side, corner[0] : corner[0] + side]
        window[:] = blend(window, relight(skin, rng, 0.08) if rng.random() < 0.4 else skin, mask)
        apples.append(box_around(mask) + np.tile(corner, 2))
    return rgb, apples


def _targets(apples: list[Box], trust: Pixels) -> Pixels:
    """Planes: heat, the four box values, the box loss's weight, and the negatives' weight."""
    planes = np.zeros((7, CELLS, CELLS), np.float32)
    planes[6] = trust
    for box in apples:
        x, y = (box[:2] + box[2:]) / 2 / STRIDE
        width, height = (box[2:] - box[:2]) / STRIDE
        dx, dy = x - _CENTRES[None], y - _CENTRES[:, None]
        heat = 0.999 * np.exp(
            -((dx / max(width / 6, 0.55)) ** 2 + (dy / max(height / 6, 0.55)) ** 2) / 2
        )
        heat[int(y), int(x)] = 1
        own = heat > np.maximum(planes[0], 0.2)
        for plane, value in enumerate([dx, dy, np.log(width), np.log(height)], 1):
            np.copyto(planes[plane], value, where=own, casting="same_kind")
        planes[5][own] = heat[own] / heat[own].sum()
        planes[0] = np.maximum(planes[0], heat)
    return planes


def sample(pool: Pool) -> tuple[Pixels, ...]:
    """One training picture and its target planes."""
    rng = pool.rng
    on_decoy = any(pool.decoys) and rng.random() < 0.4
    picture, anchor = pool.fruit(pool.decoys if on_decoy else pool.fruits)
    typical = float(np.median([fruit.side for fruit in picture.fruits or [anchor]]))
    across = log_uniform(rng, 12, 40) if rng.random() < 0.88 else log_uniform(rng, 40, 110)
    scale = min(max(across / typical, 0.24), 2.0)
    across, reach = scale * typical, SIDE / 2 / scale
    extent = np.array(picture.rgb.shape[1::-1])
    centre = anchor.centre + [rng.uniform(-reach, reach) for _ in range(2)]
    if rng.random() < 0.2:
        centre = extent * [rng.random(), rng.random()]
    margin = np.minimum(0.9 * reach, extent / 2)
    view = View(np.clip(centre, margin, extent - margin), scale, SIDE, rng, tilt=0.15)
    rgb = view.rgb(picture)

    trust = np.full((CELLS, CELLS), 1 if picture.exhaustive else 0.6, np.float32)
    apples: list[Box] = []
    balls: list[Box] = []
    if rng.random() < 0.1:
        rgb = add_clutter(pool.foliage(SIDE), across, rng)
        rgb, apples = _paste(rgb, [], across, pool)
    else:
        for box in picture.unsure:
            trust[_cells_under(view.box(box))] = 0
        for fruit in picture.fruits:
            if np.abs(fruit.centre - centre).max() > 2.5 * reach + fruit.side:
                continue
            full = view.box(fruit.box)
            box = np.clip(full, 0, SIDE - 0.01)
            size = box[2:] - box[:2]
            if not fruit.is_apple:
                trust[_cells_under(box)] = 0  # at this scale a ball is a green apple
                balls.append(box)
            elif size.min() >= 4 and size.prod() > 0.35 * np.prod(full[2:] - full[:2]):
                apples.append(box)
            else:
                trust[_cells_under(full)] = 0
        if rng.random() < 0.3:
            rgb, pasted = _paste(rgb, apples + balls, across, pool)
            apples += pasted
    apples = [box for box in apples if (box[2:] - box[:2]).min() >= 2]
    return relight(rgb, rng, 0.15), _targets(apples, trust)


def losses(network: nn.Module, image: Tensor, planes: Tensor) -> dict[str, Tensor]:
    """CenterNet's focal loss on the heat map, and L1 on the boxes around each centre."""
    cells = network(image).float()
    logit, heat = cells[:, 0], planes[:, 0]
    chance, centre = logit.sigmoid(), heat == 1
    found = -functional.logsigmoid(logit) * (1 - chance) ** 2
    false = -functional.logsigmoid(-logit) * chance**2 * (1 - heat) ** 4 * planes[:, 6]
    count = centre.sum().clamp(min=1)
    error = (cells[:, 1:] - planes[:, 1:5]).abs()
    cells_across = planes[:, 3:5].exp().clamp(min=2)
    box = (2 * error[:, :2] / cells_across).sum(1) + error[:, 2:].sum(1)
    return {
        "heat": torch.where(centre, found, false).sum() / count,
        "box": 1.5 * (box * planes[:, 5]).sum() / count,
    }
