"""Writes the two students as ONNX, with the manifest that `pippin run --models` reads."""

import argparse
import hashlib
import json
from pathlib import Path

import onnx
import torch
from torch import nn
from torch.export import Dim

import detector
import segmenter
from layers import DEVIATION, MEAN


def export(
    network: nn.Module,
    checkpoint: Path,
    file: Path,
    example: torch.Tensor,
    free: dict[int, Dim],
    outputs: list[str],
) -> dict[str, object]:
    """Writes `file`, and returns the part of its manifest entry that every model has."""
    network.load_state_dict(torch.load(checkpoint)["weights"])
    program = torch.onnx.export(
        network.eval(),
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
    onnx.save(model, file)
    return {
        "file": file.name,
        "sha256": hashlib.sha256(file.read_bytes()).hexdigest(),
        "normalisation": {"mean": MEAN, "deviation": DEVIATION},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("detector", type=Path, help="its checkpoint")
    parser.add_argument("segmenter", type=Path, help="its checkpoint")
    parser.add_argument("folder", type=Path)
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
