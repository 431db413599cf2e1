"""Building blocks that TensorRT, ONNX Runtime and rten all run well."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# ImageNet's, which the detector's backbone was trained with; for RGB from 0 to 1.
MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)


def normalise(rgb: Tensor) -> Tensor:
    """From a batch of 8-bit pictures to the networks' input."""
    image = rgb.float().sub_(255 * torch.tensor(MEAN)).div_(255 * torch.tensor(DEVIATION))
    return image.permute(0, 3, 1, 2)


def conv(inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def separable(channels: int) -> nn.Module:
    return nn.Sequential(conv(channels, channels, 3, groups=channels), conv(channels, channels, 1))


def upsample(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="nearest")
