"""Draws pictures, fruit, cut-outs and bare foliage from several weighted data sets."""

from random import Random

import numpy as np

from augment import recolour
from dataset import Box, Fruit, Picture, Pixels
from view import View, log_uniform


class Pool:
    def __init__(self, sets: list[tuple[list[Picture], float]], rng: Random) -> None:
        self.rng = rng
        self.weights = [weight for _, weight in sets]
        self.pictures = [pictures for pictures, _ in sets]
        self.fruits = [[(p, f) for p in pictures for f in p.fruits] for pictures in self.pictures]
        self.masked = [[(p, f) for p, f in s if f.visible is not None] for s in self.fruits]
        self.unoccluded = [[(p, f) for p, f in s if f.unoccluded] for s in self.fruits]
        self.decoys = [
            [(p, Fruit(box, is_apple=False)) for p in pictures for box in p.decoys]
            for pictures in self.pictures
        ]

    def picture(self) -> Picture:
        return self.rng.choice(self.rng.choices(self.pictures, self.weights)[0])

    def fruit(self, among: list[list[tuple[Picture, Fruit]]]) -> tuple[Picture, Fruit]:
        """One of `among`, which is `fruits`, `masked`, `unoccluded` or `decoys`."""
        weights = [weight * bool(some) for weight, some in zip(self.weights, among, strict=True)]
        return self.rng.choice(self.rng.choices(among, weights)[0])

    def cut_out(self, side: int, at: Box, across: float) -> tuple[Pixels, Pixels, Fruit]:
        """An unoccluded fruit drawn `across` pixels wide at `at`, with its mask and labels."""
        picture, fruit = self.fruit(self.unoccluded)
        assert fruit.visible is not None
        view = View(fruit.centre, across / fruit.side, side, self.rng, tilt=0.6)
        view.shift += at - side / 2
        rgb, mask = view.rgb(picture), view.mask(fruit, fruit.visible)
        if self.rng.random() < 0.4:
            rgb = recolour(rgb, mask, fruit.is_apple and self.rng.random() < 0.4, self.rng)
        return rgb, mask, fruit

    def foliage(self, side: int, picture: Picture | None = None) -> Pixels:
        """A patch with no known fruit near its middle, from `picture` if it has one."""
        while True:
            picture = picture or self.picture()
            reach = log_uniform(self.rng, 14, 70)
            height, width = picture.rgb.shape[:2]
            at = np.array([self.rng.uniform(reach, size - reach) for size in (width, height)])
            if picture.is_bare(np.concatenate([at - reach, at + reach])):
                return View(at, side / 2 / reach, side, self.rng).rgb(picture)
            picture = None
