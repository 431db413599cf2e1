"""Times the program on small and large inputs, all made from simulated trees."""

import argparse
import json
import tempfile
from pathlib import Path

import cv2
import numpy as np

from program import Pippin, table
from recordings import time_recordings

SCENES = 10
SIZERS = ["silhouette", "bbox", "lseg2d", "hough", "lseg3d", "lsq", "ransac"]
STAGES = ["detect", "segment", "size", "decide", "total"]


def redrawn(trees: Path, folder: Path, width: int, height: int, across: int = 1) -> Path:
    """The frames at another size, each tiled `across` times both ways."""
    for kind, suffix, blend in [
        ("color", "jpg", cv2.INTER_AREA),
        ("depth", "png", cv2.INTER_NEAREST),
    ]:
        (folder / kind).mkdir(parents=True)
        for index, file in enumerate(sorted((trees / kind).iterdir())):
            picture = np.asarray(cv2.imread(str(file), cv2.IMREAD_UNCHANGED))
            tile = cv2.resize(picture, (width // across, height // across), interpolation=blend)
            tiled = np.vstack([np.hstack([tile] * across)] * across)
            cv2.imwrite(str(folder / f"{kind}/{index}.{suffix}"), tiled)
    camera = json.loads((trees / "intrinsic.json").read_bytes())
    focal = camera["intrinsic_matrix"][0] * width / across / camera["width"]
    matrix = [focal, 0, 0, 0, focal, 0, width / 2, height / 2, 1]
    camera |= {"width": width, "height": height, "intrinsic_matrix": matrix}
    (folder / "intrinsic.json").write_text(json.dumps(camera))
    return folder


def boxed(trees: Path, file: Path, tile_width: int, across: int, count: int) -> Path:
    """COCO boxes around `count` fruit of each tiled frame."""
    coco = json.loads((trees / "annotations.json").read_bytes())
    images, notes = [], []
    for index, image in enumerate(coco["images"]):
        images.append({"id": index, "file_name": f"color/{index}.jpg"})
        scale = tile_width / image["width"]
        boxes = [
            (note["bbox"] + np.array([x * image["width"], y * image["height"], 0, 0])) * scale
            for x, y in np.ndindex(across, across)
            for note in coco["annotations"]
            if note["image_id"] == image["id"]
        ]
        notes += [{"image_id": index, "category_id": 1, "bbox": list(box)} for box in boxes[:count]]
    notes = [{"id": number, **note} for number, note in enumerate(notes)]
    file.write_text(json.dumps({**coco, "images": images, "annotations": notes}))
    return file


def repeated(source: Path, folder: Path, frames: int) -> Path:
    for kind, suffix in [("color", "jpg"), ("depth", "png")]:
        (folder / kind).mkdir(parents=True)
        for index in range(frames):
            (folder / f"{kind}/{index}.{suffix}").symlink_to(
                source / f"{kind}/{index % SCENES}.{suffix}"
            )
    (folder / "intrinsic.json").symlink_to(source / "intrinsic.json")
    return folder


def time_frames(pippin: Pippin, trees: Path, sized: dict[str, Path], scratch: Path) -> None:
    cases: dict[str, list[object]] = {name: [folder] for name, folder in sized.items()}
    wall = redrawn(trees, scratch / "wall", 3840, 2160, across=5)
    for count in (0, 3, 30, 300):
        boxes = boxed(trees, scratch / f"{count}.json", 3840 // 5, 5, count)
        cases[f"3840×2160, {count} boxes given"] = [wall, "--detections", boxes]
    cases |= {f"1280×720, `{sizer}`": [sized["1280×720"], "--sizer", sizer] for sizer in SIZERS[1:]}
    rows: list[list[object]] = []
    for name, (folder, *options) in cases.items():
        profile = pippin.profile(Path(str(folder)), 3 * SCENES, *options)
        times = (float(profile["stages_ms"][stage]["p50"]) for stage in STAGES)
        rows.append([name, round(profile["fruits_per_frame"]), *times])
    table(" | ".join(["p50 ms", "fruit", *STAGES]), rows)


def time_commands(pippin: Pippin, sized: dict[str, Path], real: Path, scratch: Path) -> None:
    small, large = sized["424×240"], sized["3840×2160"]
    cases: dict[str, list[object]] = {}
    for name, folder in [(real.name, real), ("4K", large)]:
        recording = scratch / f"{name}.mcap"
        pippin.output("run", folder, "--record", recording)
        cases |= {
            f"run {name} --frames 1": ["run", folder, "--frames", 1, "--jsonl", "-"],
            f"run {name}": ["run", folder, "--jsonl", "-"],
            f"run {name} --overlay": ["run", folder, "--overlay", "out"],
            f"run {name} --record": ["run", folder, "--record", "out.mcap"],
            f"run {name}.mcap": ["run", recording, "--jsonl", "-"],
            f"report {name}.mcap": ["report", recording],
            f"export {name}": ["export", folder, "out"],
        }
    if (real / "annotations.json").exists():
        cases[f"eval {real.name}"] = ["eval", real]
    for frames in (10, 100, 1000, 10000):
        folder = repeated(small, scratch / f"{frames}-frames", frames)
        cases[f"run 424×240 × {frames}"] = ["run", folder, "--jsonl", "out.jsonl"]
    cases["demo"] = ["demo"]
    rows: list[list[object]] = []
    for name, words in cases.items():
        seconds, mb = pippin.seconds_and_mb(*words)
        rows.append([f"`{name}`", seconds, round(mb)])
    table("command | seconds | peak MB", rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pippin", type=Path)
    parser.add_argument("folder", type=Path, help="real frames, for the commands")
    args = parser.parse_args()
    pippin = Pippin(args.pippin.resolve())
    with tempfile.TemporaryDirectory() as name:
        scratch, trees = Path(name), Path(name) / "trees"
        pippin.output("export", "sim:909", trees, "--frames", SCENES)
        sized = {
            f"{width}×{height}": redrawn(trees, scratch / str(width), width, height)
            for width, height in [(424, 240), (1280, 720), (3840, 2160)]
        }
        time_frames(pippin, trees, sized, scratch)
        time_commands(pippin, sized, args.folder.resolve(), scratch)
    time_recordings(pippin, args.folder.resolve())


if __name__ == "__main__":
    main()
