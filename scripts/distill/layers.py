"""Building blocks that TensorRT, ONNX Runtime and rten all run well."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

# ImageNet's, which the detector's backbone was trained with; for RGB from 0 to 1.
MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)
CPU_HAS_BFLOAT16 = any(has for name, has in torch.cpu.get_capabilities().items() if "bf16" in name)


def normalise(image: Tensor) -> Tensor:
    """From planes of 0 to 1 to the networks' input."""
    planes = zip(image.split(1, 1), MEAN, DEVIATION, strict=True)
    image = torch.cat([(plane - mean) / deviation for plane, mean, deviation in planes], 1)
    return image.contiguous(memory_format=torch.channels_last)


def conv(
    inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1, gap: int = 1
) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, gap * ((size - 1) // 2), gap, groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def separable(channels: int, size: int = 3, gap: int = 1) -> nn.Module:
    spread = conv(channels, channels, size, groups=channels, gap=gap)
    return nn.Sequential(spread, conv(channels, channels, 1))


def upsample(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="nearest")


def brief_floats(device: torch.device) -> torch.autocast:
    """Works in bfloat16 where the processor has it. Emulated, it is many times slower than FP32."""
    return torch.autocast(device.type, torch.bfloat16, device.type == "cuda" or CPU_HAS_BFLOAT16)


def keep_wide_filters_in_floats(network: nn.Module) -> None:
    """On a CPU, the gradient of a 5×5 depthwise filter takes seven times as long in bfloat16."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and layer.groups > 1 and layer.kernel_size[0] > 3:
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].float())
            layer.register_forward_hook(lambda _, __, output: output.bfloat16())
            layer.forward = torch.autocast("cpu", enabled=False)(layer.forward)


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.device_count() else "cpu")


def restore(network: nn.Module, checkpoint: Path) -> nn.Module:
    network.load_state_dict(torch.load(checkpoint, "cpu")["weights"])
    return network.eval()
