"""Writes the two students as ONNX, with the manifest that `pippin run --models` reads."""

import argparse
import hashlib
import json
from pathlib import Path
from random import Random

import numpy as np
import onnx
import torch
from torch import nn
from torch.export import Dim

import camera
import dataset
import detector
import segmenter
from dataset import Pixels
from layers import DEVIATION, MEAN, restore
from pool import Pool
from quantise import quantise

EXAMPLES = 256


def halve(model: onnx.ModelProto) -> None:
    """Puts the whole network in 16-bit floats, between casts from and to 32-bit ones.

    A strongly typed TensorRT engine takes its precision from the file.
    """
    graph, full, half = model.graph, onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16
    scales = {name for node in graph.node if node.op_type == "Resize" for name in node.input[1:]}
    for tensor in graph.initializer:
        if tensor.data_type == full and tensor.name not in scales:  # ONNX fixes the scales' type
            values = onnx.numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    inner = {end.name: f"{end.name}_half" for end in [*graph.input, *graph.output]}
    for node in graph.node:
        node.input[:] = [inner.get(name, name) for name in node.input]
        node.output[:] = [inner.get(name, name) for name in node.output]
    for end in graph.input:
        graph.node.insert(0, onnx.helper.make_node("Cast", [end.name], [inner[end.name]], to=half))
    for end in graph.output:
        graph.node.append(onnx.helper.make_node("Cast", [inner[end.name]], [end.name], to=full))
    del graph.value_info[:]


def save(model: onnx.ModelProto, file: Path) -> dict[str, str]:
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, file)
    return {"file": file.name, "sha256": hashlib.sha256(file.read_bytes()).hexdigest()}


def export(
    network: nn.Module,
    weights: Path,
    file: Path,
    example: torch.Tensor,
    free: dict[int, Dim],
    outputs: list[str],
) -> dict[str, object]:
    """Writes `file` and its 16-bit twin, and returns what every manifest entry has."""
    program = torch.onnx.export(
        restore(network, weights),
        (example,),
        input_names=["input"],
        output_names=outputs,
        dynamic_shapes=(free,),
        opset_version=18,
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in [graph, *graph.node, *graph.input, *graph.output, *graph.value_info]:
        del part.metadata_props[:]  # stack traces, with the paths of the machine that exported
    entry = save(model, file)
    halve(model)
    return {
        **entry,
        "half": {**save(model, file.with_suffix(".fp16.onnx")), "of": entry["sha256"]},
        "normalisation": {"mean": MEAN, "deviation": DEVIATION},
    }


def examples(folders: list[Path]) -> list[Pixels]:
    """Training pictures of the detector, in varied light."""
    torch.manual_seed(0)
    pool = Pool([(dataset.load(folder), 1) for folder in folders], Random(0))
    rgb = torch.from_numpy(np.stack([detector.sample(pool)[0] for _ in range(EXAMPLES)]))
    return list((255 * camera.vary(rgb, keep_hue=False)).byte().permute(0, 2, 3, 1).numpy())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detector", type=Path, help="its checkpoint")
    parser.add_argument("segmenter", type=Path, help="its checkpoint")
    parser.add_argument("folder", type=Path)

    parser.add_argument("data", type=Path, nargs="+", help="the folders that they learnt from")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    finder = export(
        detector.Network(),
        args.detector,
        args.folder / "detector.onnx",
        torch.zeros(1, 3, 384, 640),
        {2: 16 * Dim("rows", max=256), 3: 16 * Dim("columns", max=256)},
        ["cells"],
    )

    twin = quantise(onnx.load(args.folder / "detector.onnx"), examples(args.data))
    finder["int8"] = {**save(twin, args.folder / "detector.int8.onnx"), "of": finder["sha256"]}
    cutter = export(
        segmenter.Network(),
        args.segmenter,
        args.folder / "segmenter.onnx",
        torch.zeros(2, 4, segmenter.SIDE, segmenter.SIDE),
        {0: Dim("batch")},
        ["masks", "traits"],
    )
    manifest = {
        "version": 1,
        "detector": {
            "kind": "centre_heat_map",
            "size": [640, 384],
            "stride": detector.STRIDE,
            "classes": ["apple"],
            **finder,
        },
        "segmenter": {
            "kind": "box_prompted_crop",
            "size": segmenter.SIDE,
            "context": segmenter.CONTEXT,
            "classes": ["ripe", "apple"],
            **cutter,
        },
    }
    (args.folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


if __name__ == "__main__":
    main()
