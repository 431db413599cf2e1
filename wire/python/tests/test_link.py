import re
import struct
import sys
import time
import unittest
from pathlib import Path
from unittest import mock

import pippin_wire as wire

EPOCH = 0x11223344
GREETING = bytes.fromhex("01 0a 01 44 33 22 11 5f ac 8c 7e 00")
WELCOME = bytes.fromhex("01 0c 01 44 33 22 11 02 01 bd fd ec ec 00")


class Port:
    """Takes `room` bytes a write, and returns None for nothing, as a non-blocking file does."""

    def __init__(self):
        self.incoming, self.written, self.room = b"", b"", 4096

    def read(self, size):
        data, self.incoming = self.incoming[:size], self.incoming[size:]
        return data or None

    def write(self, data):
        self.written += data[: self.room]
        return min(len(data), self.room) or None


class Link(unittest.TestCase):
    def setUp(self):
        self.now, self.port = 0, Port()
        self.gate = wire.Gate(2, rehearsal=True, clock=lambda: self.now)
        self.link = wire.Link(self.port, self.gate)

    def run_for(self, ms):
        for _ in range(ms // 10):
            self.link.poll()
            self.now += 10

    def status_at(self, tick, epoch=None):
        return wire.encode(wire.Status(epoch, tick, False, 0, False, (wire.ArmStatus(),) * 2))

    def test_the_status_goes_out_every_50_ms_across_the_clocks_wrap(self):
        self.now = 2**32 - 60
        self.run_for(160)
        ticks = [2**32 - 60, 2**32 - 10, 40, 90]
        self.assertEqual(self.port.written, b"".join(map(self.status_at, ticks)))

    def test_a_greeting_after_noise_is_welcomed_and_the_noise_is_counted(self):
        self.port.incoming = b"\x09\x01\x00" + GREETING
        self.run_for(20)
        self.assertEqual(self.port.written, WELCOME + self.status_at(0, EPOCH))
        self.assertEqual(self.link.damaged, {wire.Damage.COBS: 1})

    def test_a_stalled_port_gets_whole_frames_and_no_backlog(self):
        self.port.room = 5
        self.run_for(10)
        self.port.room = 0
        self.run_for(990)
        self.port.room = 4096
        self.run_for(20)
        self.assertEqual(self.port.written, self.status_at(0) + self.status_at(1010))

    def test_a_tool_point_that_would_not_fit_is_refused_at_once(self):
        for point in [wire.Point(0, 0, 32768), wire.Point(0.5, 0, 0)]:
            self.assertRaises(ValueError, self.gate.set_tool, 0, point)


class PippinsEnd(Port):
    """Greets until it is welcomed, and then answers each status with an offer of one fruit."""

    def write(self, data):
        tick = time.monotonic_ns() // 1_000_000 % 2**32
        if wire.seal(b"\0" + struct.pack("<BIB?", 1, EPOCH, 1, True)) in data:
            self.written = data
        elif not self.written:
            self.incoming = GREETING
        else:
            outlook = struct.pack("<BIIBBBB", 3, EPOCH, tick, 2, 0, 1, 0)
            target = struct.pack("<IB17xI", 7, 0, (tick + 500) % 2**32)
            self.incoming = wire.seal(outlook + b"\1" + target)
        return len(data)


class Picked(Exception):
    """Ends the example's endless loop."""


class Docs(unittest.TestCase):
    def test_the_example_makes_a_pick(self):
        page = (Path(__file__).parents[3] / "docs/controller.md").read_text()
        example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
        serial = mock.Mock(**{"Serial.return_value": PippinsEnd()})
        deadline, sleep = time.monotonic() + 10, time.sleep

        def sleep_until_done(seconds):
            self.assertLess(time.monotonic(), deadline)
            if names["gate"].status().arms[0].last == (7, wire.Outcome.PICKED):
                raise Picked
            sleep(seconds)

        names = {"print": mock.Mock()}
        with (
            mock.patch.dict(sys.modules, serial=serial),
            mock.patch("time.sleep", sleep_until_done),
            self.assertRaises(Picked),
        ):
            exec(example, names)
        names["print"].assert_called_once()
