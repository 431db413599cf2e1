"""Changes a training picture as another camera, light or scene would."""

import colorsys
import math
from random import Random

import cv2
import numpy as np

from dataset import Pixels
from view import log_uniform

_LEVELS = np.arange(256, dtype=np.float32)[:, None] / 255
_NOISE = np.random.default_rng(0).standard_normal((1280, 1280, 3), dtype=np.float32)


def relight(rgb: Pixels, rng: Random, cast: float) -> Pixels:
    """Varies exposure, haze, saturation, focus and noise, and white balance by up to `cast`."""
    saturation = log_uniform(rng, 0.55, 1.55)
    rgb = cv2.transform(rgb, saturation * np.eye(3) + (1 - saturation) / 3)
    gain = log_uniform(rng, 0.55, 1.6) * np.exp([rng.uniform(-cast, cast) for _ in range(3)])
    haze = rng.uniform(-0.03, 0.15) if rng.random() < 0.5 else 0
    curve = haze + (1 - haze) * gain * _LEVELS ** log_uniform(rng, 0.65, 1.45)
    rgb = cv2.LUT(rgb, np.clip(curve * 255, 0, 255).astype(np.uint8)[None])
    if rng.random() < 0.3:
        rgb = cv2.GaussianBlur(rgb, (5, 5), rng.uniform(0.4, 1.1))
    if rng.random() < 0.3:
        top, left = rng.randrange(256), rng.randrange(256)
        noise = _NOISE[top : top + rgb.shape[0], left : left + rgb.shape[1]]
        rgb = cv2.addWeighted(rgb, 1, noise, rng.uniform(1, 7), 0, dtype=cv2.CV_8U)
    return rgb


def blend(under: Pixels, over: Pixels, mask: Pixels) -> Pixels:
    alpha = mask.astype(np.float32) / 255
    return cv2.blendLinear(over, under, alpha, 1 - alpha)


def recolour(rgb: Pixels, mask: Pixels, red: bool, rng: Random) -> Pixels:
    """Gives the skin another cultivar's colour, red or yellow to green, and keeps its shading.

    Balls get the second too. Otherwise a bright Golden Delicious is a tennis ball by its colour.
    """
    hue = (rng.uniform(-18, 12) if red else rng.uniform(45, 90)) / 360 % 1
    colour = np.array(colorsys.hsv_to_rgb(hue, rng.uniform(0.35, 0.85), rng.uniform(0.4, 1.1)))
    shading = rgb.max(axis=2)
    lit = _LEVELS * 255 / max(cv2.mean(shading, mask)[0], 20)
    curve = lit * colour + np.clip(lit - 1.15, 0, None) * (colour.max() - colour)  # white glints
    table = np.clip(curve * 255, 0, 255).astype(np.uint8)[None]
    return blend(rgb, cv2.LUT(cv2.merge([shading] * 3), table), mask)


def any_colour(rng: Random) -> tuple[float, ...]:
    """Mostly dull, like timber, netting, walls and shade; now and then vivid, like tags."""
    grey, spread = rng.uniform(0, 255), rng.choice([10, 30, 30, 110])
    return tuple(min(max(grey + rng.uniform(-spread, spread), 0), 255) for _ in range(3))


def _stamp(side: int, outline: Pixels, at: tuple[float, float], angle: float) -> Pixels:
    cos, sin = math.cos(angle), math.sin(angle)
    points = (outline @ np.array([[cos, sin], [-sin, cos]]) + at) * 16
    blank = np.zeros((side, side), np.uint8)
    return cv2.fillPoly(blank, [points.astype(np.int32)], 255, cv2.LINE_AA, 4)


def leaf_mask(side: int, at: tuple[float, float], length: float, rng: Random) -> Pixels:
    along = np.linspace(0, 1, 12)
    blade = np.sin(np.pi * along ** rng.uniform(0.7, 1)) ** 0.8
    upper = np.column_stack([along - 0.5, blade * rng.uniform(0.1, 0.35)])
    lower = np.column_stack([along - 0.5, -blade * rng.uniform(0.1, 0.35)])
    return _stamp(side, np.vstack([upper, lower[::-1]]) * length, at, rng.uniform(0, math.tau))


def bar_mask(side: int, at: tuple[float, float], size: tuple[float, float], rng: Random) -> Pixels:
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * size / 2
    return _stamp(side, corners, at, rng.choice([0, math.pi / 2, rng.uniform(0, math.pi)]))


def add_clutter(rgb: Pixels, fruit_side: float, rng: Random) -> Pixels:
    """Covers a picture with plain bars and panels: posts, trellis, tags and walls."""
    side = len(rgb)
    if rng.random() < 0.4:
        faint = rng.uniform(0, 0.3)
        rgb = cv2.addWeighted(rgb, faint, np.full_like(rgb, any_colour(rng)), 1 - faint, 0)
    for _ in range(rng.randint(1, 4)):
        at = (rng.uniform(0, side), rng.uniform(0, side))
        size = (fruit_side * log_uniform(rng, 1, 20), fruit_side * log_uniform(rng, 0.1, 1.5))
        rgb = blend(rgb, np.full_like(rgb, any_colour(rng)), bar_mask(side, at, size, rng))
    return rgb
