"""Times the program on one frame folder, as other people's writers record it in each format."""

import json
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

from program import Pippin, table

PEERS = Path(__file__).resolve().parents[2] / "tests/peers"
DATA = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")


def writers() -> dict[str, tuple[list[object], str, str]]:
    """For each format: the program, the name of what it makes, and its options."""
    ros: list[object] = [PEERS / "run", "write_bag"]
    db3, mcap = "--omit /depth/", "--omit /depth/ --storage mcap"
    formats = {
        "ROS 2 `.db3`": (ros, "db3", db3),
        "ROS 2 `.mcap`": (ros, "mcap", mcap),
        "ROS 2 `.mcap`, zstd": (ros, "zstd", f"{mcap} --compression storage"),
    }
    if platform.machine() == "x86_64":
        # The tests' SDK writes only `.db3`, and this Python's, which is older, only `.bag`.
        packed = "rgb8 --compressed"
        formats["RealSense `.db3`"] = [PEERS / "run", "write_realsense"], "a.db3", packed
        formats["RealSense `.bag`"] = (
            [sys.executable, PEERS / "write_realsense.py"],
            "a.bag",
            packed,
        )
    return formats


def as_sequence(source: Path, folder: Path) -> Path:
    folder.mkdir()
    for kind in ("color", "depth"):
        (folder / kind).symlink_to(source / kind)
    camera = {"fps": 30, "depth_scale": 1000} | json.loads((source / "intrinsic.json").read_bytes())
    (folder / "intrinsic.json").write_text(json.dumps(camera))
    return folder


def time_recordings(pippin: Pippin, source: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # The SDK's wheels need libusb, which comes with the SDK that scripts/setup installs.
        libraries = {"LD_LIBRARY_PATH": str(DATA / "pippin/realsense")}
        frames = as_sequence(source, scratch / "frames")
        sources = {"frame folder": frames}
        for title, (writer, file, options) in writers().items():
            sources[title] = scratch / file
            command = list(map(str, [*writer, frames, sources[title], *options.split()]))
            subprocess.run(command, check=True, env=os.environ | libraries)
        rows: list[list[object]] = []
        for title, path in sources.items():
            first, _ = pippin.seconds_and_mb("run", path, "--frames", 1)
            seconds, mb = pippin.seconds_and_mb("run", path)
            rows.append([title, first, seconds, round(mb)])
    table(f"`run` on {source.name} as | first frame, s | all, s | peak MB", rows)
