"""Times Pippin's whole frame, and YOLO26n-seg's network alone, in alternating rounds."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import openvino

ROUNDS = 5
FRAMES = 72
WARM_UP = 10
IMAGE = np.random.default_rng(0).random((1, 3, 384, 640), dtype=np.float32)

# A network's time does not depend on its weights, so none are fetched.
EXPORT = """
from ultralytics import YOLO
YOLO("yolo26n-seg.yaml").export(format="onnx", imgsz=(384, 640))
"""


def export_peer(folder: Path) -> Path:
    """In a process of its own, so that PyTorch's threads are gone before anything is timed."""
    settings = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0", "YOLO_CONFIG_DIR": str(folder)}
    command = [sys.executable, "-c", EXPORT]
    subprocess.run(command, cwd=folder, env=os.environ | settings, stdout=sys.stderr, check=True)
    return folder / "yolo26n-seg.onnx"


def median_ms(call: Callable[[], object]) -> float:
    times = []
    for _ in range(WARM_UP + FRAMES):
        started = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times[WARM_UP:])


def peer_on_onnxruntime(model: Path) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(model, options)
    return median_ms(lambda: session.run(None, {"images": IMAGE}))


def peer_on_openvino(model: Path, precision: str) -> float:
    hints = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
    request = openvino.Core().compile_model(model, "CPU", hints).create_infer_request()
    return median_ms(lambda: request.infer([IMAGE], share_inputs=True, share_outputs=True))


def pippin(program: Path, source: str, backend: str) -> float:
    options = f"--loop --frames {FRAMES} --backend {backend} --json -".split()
    run = subprocess.run([program, "profile", source, *options], capture_output=True, text=True)
    if run.returncode:
        sys.exit(run.stderr)
    return float(json.loads(run.stdout)["stages_ms"]["total"]["p50"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pippin", type=Path)
    parser.add_argument("source")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model = export_peer(Path(folder))
        ours: dict[str, Callable[[], float]] = {
            "Pippin, ONNX Runtime": lambda: pippin(args.pippin, args.source, "onnxruntime"),
            "Pippin, built in": lambda: pippin(args.pippin, args.source, "builtin"),
        }
        peers: dict[str, Callable[[], float]] = {
            "YOLO26n-seg, ONNX Runtime": lambda: peer_on_onnxruntime(model),
            "YOLO26n-seg, OpenVINO": lambda: peer_on_openvino(model, "f32"),
        }
        # Where the processor has bfloat16, OpenVINO uses it unless told not to.
        if "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            peers["YOLO26n-seg, OpenVINO, bfloat16"] = lambda: peer_on_openvino(model, "bf16")
        rounds = [{name: run() for name, run in (ours | peers).items()} for _ in range(ROUNDS)]

    times = {name: [one[name] for one in rounds] for name in ours | peers}
    medians = {name: statistics.median(series) for name, series in times.items()}
    print("| | median ms | range over the rounds |\n|---|---|---|")
    for name, series in times.items():
        print(f"| {name} | {medians[name]:.1f} | {min(series):.1f} to {max(series):.1f} |")
    ratio = min(medians[name] for name in peers) / min(medians[name] for name in ours)
    print(f"\nThe fastest peer's network takes {ratio:.2f} times as long as Pippin's whole frame.")


if __name__ == "__main__":
    main()
