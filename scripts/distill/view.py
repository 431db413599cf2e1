"""A square, scaled and turned view of a picture, in which pixels, masks and boxes agree."""

import math
from random import Random

import cv2
import numpy as np

from dataset import Box, Fruit, Picture, Pixels


class View:
    """Puts the picture's point `centre` in the middle of a square of `side` pixels."""

    def __init__(self, centre: Box, scale: float, side: int, rng: Random, tilt: float = 0) -> None:
        angle = rng.uniform(-tilt, tilt) + rng.choice([0, 0, 0, 0, 1, 2, 3]) * math.pi / 2
        cos, sin = math.cos(angle), math.sin(angle)
        stretch = math.exp(rng.uniform(-0.07, 0.07))
        axes = np.array([[scale * stretch * rng.choice([-1, 1])], [scale / stretch]])
        self.linear = axes * np.array([[cos, -sin], [sin, cos]])
        self.shift = side / 2 - self.linear @ centre
        self.scale = scale
        self.side = side

    def _warp(self, source: Pixels, origin: tuple[int, int], step: int) -> Pixels:
        # OpenCV puts whole numbers at pixel centres, and boxes put them at pixel corners.
        shift = self.linear @ (np.array(origin) + step / 2) + self.shift - 0.5
        matrix = np.column_stack([self.linear * step, shift])
        return cv2.warpAffine(source, matrix, (self.side, self.side))

    def rgb(self, picture: Picture) -> Pixels:
        """The pixels; black beyond the picture's edge, as the runtime fills them."""
        if self.scale < 0.55:
            return self._warp(picture.half, (0, 0), 2)
        return self._warp(picture.rgb, (0, 0), 1)

    def mask(self, fruit: Fruit, mask: Pixels) -> Pixels:
        return self._warp(mask, fruit.origin, 1)

    def box(self, box: Box) -> Box:
        """The box around the ellipse that fills `box`."""
        centre = self.linear @ ((box[:2] + box[2:]) / 2) + self.shift
        reach = np.hypot(*(self.linear * (box[2:] - box[:2]) / 2).T)
        return np.concatenate([centre - reach, centre + reach])


def log_uniform(rng: Random, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))
