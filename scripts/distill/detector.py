"""The detector: a centre heat map at stride 8 with a box for each cell, and how it learns."""

import math

import cv2
import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

import camera
import paint
from dataset import Box, Pixels, box_around
from layers import brief_floats, conv, normalise, separable, upsample
from pool import Pool
from view import View, log_uniform

STRIDE = 8
SIDE = 256
CELLS = SIDE // STRIDE
BATCH = 12
LEARNING_RATE = 2e-3
_CENTRES = np.arange(CELLS, dtype=np.float32) + 0.5


class Network(nn.Module):
    """Each cell gives a logit, the centre's offset from its own, and log size, in cells."""

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        source = timm.create_model("mobilenetv4_conv_small.e2400_r224_in1k", pretrained=pretrained)
        self.stem = self._narrowed(source)
        self.to_fine = nn.Sequential(source.blocks[0], source.blocks[1])
        self.to_coarse = source.blocks[2]
        self.fine = conv(64, 48, 1)
        self.coarse = conv(96, 48, 1)
        # Whether a small fruit is in this row or the next shows only in what surrounds it.
        self.context = nn.Sequential(separable(48, 5, gap=2), separable(48, 5, gap=2))
        last = nn.Conv2d(48, 5, 1)
        assert last.bias is not None
        last.weight.data *= 0.1
        last.bias.data = torch.tensor([-4.0, 0, 0, 1, 1])
        self.head = nn.Sequential(separable(48), separable(48), last)

    @staticmethod
    def _narrowed(source: nn.Module, channels: int = 16) -> nn.Module:
        """The stem's most used channels: it and the layer after it cost a third of the network."""
        norm, after = source.bn1, source.blocks[0][0].conv
        kept = (norm.weight.abs() * after.weight.square().sum((0, 2, 3)).sqrt()).topk(channels)[1]
        stem = conv(3, channels, 3, 2)
        stem[0].weight.data = source.conv_stem.weight.data[kept]
        stem[1].weight.data, stem[1].bias.data = norm.weight.data[kept], norm.bias.data[kept]
        after.weight, after.in_channels = nn.Parameter(after.weight.data[:, kept]), channels
        return stem

    def forward(self, image: Tensor) -> Tensor:
        fine = self.to_fine(self.stem(image))
        coarse = self.coarse(self.to_coarse(fine))
        cells: Tensor = self.head(self.fine(fine) + upsample(coarse + self.context(coarse)))
        return cells


def untrained() -> Network:
    """Its backbone knows ImageNet."""
    return Network(pretrained=True)


class _Scene:
    """A training picture in the making."""

    def __init__(self, pool: Pool, across: float) -> None:
        self.pool, self.rng, self.across = pool, pool.rng, across
        self.rgb = np.zeros((SIDE, SIDE, 3), np.uint8)
        self.apples: list[Box] = []
        self.others: list[Box] = []  # fruit and balls that are neither to be found nor missed
        self.trust = np.ones((CELLS, CELLS), np.float32)  # that where there is no box, is no apple

    def photograph(self) -> None:
        """Fills the scene from one picture, or from four where one is too small."""
        self._pane(0, 0, SIDE)

    def _pane(self, left: int, top: int, side: int) -> None:
        pool, rng = self.pool, self.rng
        on_decoy = any(pool.decoys) and rng.random() < 0.2
        picture, anchor = pool.fruit(pool.decoys if on_decoy else pool.apples)
        typical = float(np.median([fruit.side for fruit in picture.fruits or [anchor]]))
        scale = min(max(self.across / typical, 0.2), 2.2)
        if side == SIDE and scale * picture.extent.min() < 0.8 * SIDE:
            for x, y in np.ndindex(2, 2):
                self._pane(x * SIDE // 2, y * SIDE // 2, SIDE // 2)
            return
        reach = side / 2 / scale
        centre = anchor.centre + [rng.uniform(-reach, reach) for _ in range(2)]
        if rng.random() < 0.2:
            centre = picture.extent * [rng.random(), rng.random()]
        margin = np.minimum(reach, picture.extent / 2)
        centre = np.clip(centre, margin, picture.extent - margin)
        view = View(centre, scale, side, rng, tilt=rng.choice([0, 0, 0.2]))
        self.rgb[top : top + side, left : left + side] = view.rgb(picture)

        corner = np.array([left, top, left, top])
        pane = _cells_under(corner + [0.0, 0, side, side])
        self.trust[pane] = 1 if picture.exhaustive else 0.3
        full = view.boxes([fruit.box for fruit in picture.fruits] + picture.unsure)
        boxes = full.clip(0, side - 0.01)
        size = boxes[:, 2:] - boxes[:, :2]
        enough = (size.min(1) >= 3) & (size.prod(1) > 0.25 * (full[:, 2:] - full[:, :2]).prod(1))
        # At this scale a ball is a green apple. Telling them apart is the segmenter's job.
        is_apple = [fruit.is_apple for fruit in picture.fruits] + [False] * len(picture.unsure)
        wanted = enough & np.array(is_apple, bool)
        self.apples += list(boxes[wanted] + corner)
        self.others += list(boxes[~wanted & (size.min(1) > 0)] + corner)

    def backdrop(self) -> None:
        self.rgb = paint.add_clutter(self.pool.foliage(SIDE), self.across, self.rng)

    def _place(self, size: float, side: int, gap: float) -> tuple[Pixels, Box] | None:
        """A window whose middle is `gap` times `size` from any fruit, and its corner."""
        rng = self.rng
        corner = np.array([rng.randrange(SIDE - side), rng.randrange(SIDE - side)])
        if self.apples and gap < 1 and rng.random() < 0.4:  # fruit grows in clusters
            near, angle = rng.choice(self.apples), rng.uniform(0, math.tau)
            step = size * rng.uniform(0.7, 1.1) * np.array([math.cos(angle), math.sin(angle)])
            corner = ((near[:2] + near[2:] - side) / 2 + step).astype(int).clip(0, SIDE - side)
        taken = np.array(self.apples + self.others).reshape(-1, 2, 2).mean(1)
        if (np.hypot(*(taken - corner - side / 2).T) < gap * size).any():
            return None
        return self.rgb[corner[1] : corner[1] + side, corner[0] : corner[0] + side], np.tile(
            corner, 2
        )

    def add_thing(self) -> None:
        size = min(self.across * log_uniform(self.rng, 0.6, 1.6), SIDE / 4)
        side = int(2.6 * size)
        if place := self._place(size, side, 1.4):
            place[0][:] = paint.blend(place[0], *paint.thing(side, (side / 2,) * 2, size, self.rng))

    def add_apple(self) -> None:
        rng = self.rng
        size = min(self.across * log_uniform(rng, 0.8, 1.3), SIDE / 2)
        side = int(size * 1.3) + 2
        if not (place := self._place(size, side, 0.68)):
            return
        window, corner = place
        skin, whole = self.pool.cut_out(side, np.full(2, side / 2), size)
        match = (window.mean() + 20) / (skin.mean() + 20)
        skin = paint.gained(skin, match ** rng.random() * log_uniform(rng, 0.7, 1.3))
        if rng.random() < 0.3:
            skin = paint.glint(skin, whole, size, rng)
        visible, drawn = whole, rng.random() < 0.6  # or else the scene shows through the gaps
        for _ in range(rng.choice([0, 0, 1, 2, 3, 4])):
            over, cover = self.pool.cover(window, size)
            if (left := paint.without(visible, cover)).sum() > 0.25 * whole.sum():
                visible = left
                if drawn:
                    near = cv2.dilate(whole, np.ones((1 + 2 * int(size / 8),) * 2, np.uint8))
                    window[:] = paint.blend(window, over, cv2.min(cover, near))
        window[:] = paint.blend(window, skin, visible)
        if visible.max() > 127:
            self.apples.append(0.8 * box_around(visible) + 0.2 * box_around(whole) + corner)

    def targets(self) -> Pixels:
        """Planes: heat, four box values, and the weights of boxes and of negatives."""
        planes = np.zeros((7, CELLS, CELLS), np.float32)
        planes[6] = self.trust
        for box in self.others:
            planes[6][_cells_under(box)] = 0
        for box in self.apples:
            left, top, right, bottom = (box / STRIDE).tolist()
            x, y, width, height = (left + right) / 2, (top + bottom) / 2, right - left, bottom - top
            rows = slice(max(int(top) - 1, 0), int(bottom) + 2)
            columns = slice(max(int(left) - 1, 0), int(right) + 2)
            near = planes[:, rows, columns]
            dx, dy = x - _CENTRES[None, columns], y - _CENTRES[rows, None]
            spread = (dx / max(width / 6, 0.55)) ** 2 + (dy / max(height / 6, 0.55)) ** 2
            heat = 0.999 * np.exp(-spread / 2)
            heat[int(y) - rows.start, int(x) - columns.start] = 1
            own = heat > np.maximum(near[0], 0.2)
            values = [dx, dy, math.log(width), math.log(height), heat / max(heat[own].sum(), 1)]
            for plane, value in enumerate(values, 1):
                np.copyto(near[plane], value, where=own)
            np.maximum(near[0], heat, out=near[0])
        return planes


def _cells_under(box: Box) -> tuple[slice, slice]:
    left, top, right, bottom = (round(end / STRIDE) for end in box.tolist())
    return slice(top, bottom), slice(left, right)


def sample(pool: Pool) -> tuple[Pixels, ...]:
    """One training picture and its target planes."""
    rng = pool.rng
    scene = _Scene(
        pool, log_uniform(rng, *rng.choices([(12, 30), (30, 60), (60, 130)], [9, 10, 1])[0])
    )
    bare = rng.random() < 0.07
    if bare:
        scene.backdrop()
    else:
        scene.photograph()
    for _ in range(rng.randint(2, 14 if bare else 6) if bare or rng.random() < 0.3 else 0):
        scene.add_thing()
    for _ in range(rng.randint(1, 6) if bare or rng.random() < 0.5 else 0):
        scene.add_apple()
    return scene.rgb, scene.targets()


def _box_error(found: Tensor, wanted: Tensor) -> Tensor:
    """The mean error of a box's four edges, as a share of its size."""
    size = wanted[:, 2:].exp()
    shift, growth = (
        (found[:, :2] - wanted[:, :2]) / size.clamp(min=1.5),
        found[:, 2:] - wanted[:, 2:],
    )
    return ((shift + growth / 2).abs() + (shift - growth / 2).abs()).mean(1) / 2


def losses(network: nn.Module, rgb: Tensor, planes: Tensor) -> dict[str, Tensor]:
    """CenterNet's focal loss, and L1 on the boxes around each centre."""
    image = normalise(camera.vary(rgb, keep_hue=False))
    with brief_floats(rgb.device):
        cells = network(image).float()
    logit, heat = cells[:, 0], planes[:, 0]
    chance, centre = logit.sigmoid(), heat == 1
    found = -functional.logsigmoid(logit) * (1 - chance) ** 2
    false = -functional.logsigmoid(-logit) * chance**2 * (1 - heat) ** 4 * planes[:, 6]
    count = centre.sum().clamp(min=1)
    return {
        "heat": torch.where(centre, found, false).sum() / count,
        "box": 9 * (_box_error(cells[:, 1:], planes[:, 1:5]) * planes[:, 5]).sum() / count,
    }
