"""The controller's side of Pippin's serial protocol, in one file that needs only Python 3.10.

A `Link` carries messages between a port and a `Gate`, which decides what may start.
docs/protocol.md is the specification. Nothing here is safe to call from two threads at once.
"""

import struct
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple, Protocol

VERSION = 1
MAX_ARMS = 4
MAX_TARGETS = 8
MAX_FRAME = 256  # its final zero included
STALE_MS = 1000  # each side takes the other for gone when its last news is older than this
STATUS_EVERY_MS = 50
EARLIER_ID = 0  # stands for a pick that began in an earlier epoch; no target has it

_TICKS = 2**32
_REMEMBERED_STARTS = 32  # far more than can start in the second for which an offer is good
_GREETING = struct.Struct("<xBI")
_OUTLOOK = struct.Struct("<xIIBBBB")
_TARGET = struct.Struct("<IB3h3hHHBI")


class State(IntEnum):
    STARTING = 0
    LOOKING = 1
    OFFERING = 2
    NOTHING_LEFT = 3
    BLIND = 4
    FAULT = 5


class Reason(IntEnum):
    NONE = 0
    BASE_MOVING = 1
    HOLD = 2
    NOT_LIVE = 3
    NO_DEPTH = 4
    NO_FRAMES = 5
    PERCEPTION = 6
    NO_LIGHT = 7
    UNDECIDED = 8


class Outcome(IntEnum):
    PICKED = 0
    NO_GRIP = 1
    DROPPED = 2
    UNREACHABLE = 3
    OBSTRUCTED = 4
    ABORTED = 5


class Kind(IntEnum):
    """What an offer holds: nothing, fruit that a camera sees now, or fruit that is not there."""

    OUTLOOK = 1
    LIVE = 2
    REHEARSAL = 3


class Damage(IntEnum):
    """Why a frame was dropped. The numbers are the same in every library."""

    TOO_LONG = 1
    COBS = 2
    CHECKSUM = 3
    UNKNOWN = 4


class Point(NamedTuple):
    """Millimetres in an arm's base frame."""

    x: int
    y: int
    z: int


@dataclass(frozen=True)
class Greeting:
    version: int
    epoch: int


@dataclass(frozen=True)
class Outlook:
    epoch: int
    heard: int  # the tick of the last status that Pippin heard
    state: State
    reason: Reason
    pickable: int
    waiting: int


@dataclass(frozen=True)
class Target:
    id: int
    arm: int
    centre: Point
    contact: Point  # on the fruit's visible skin
    diameter_tenth_mm: int
    diameter_sd_tenth_mm: int
    ripeness_percent: int
    expiry: int  # motion must start before this tick


@dataclass(frozen=True)
class Offer:
    """Any message from Pippin but the greeting. It replaces the last one whole."""

    kind: Kind
    outlook: Outlook
    targets: tuple[Target, ...] = ()


@dataclass(frozen=True)
class Welcome:
    version: int
    epoch: int
    arms: int
    wants_rehearsal: bool


@dataclass(frozen=True)
class ArmStatus:
    picking: tuple[int, Point] | None = None  # the target's id and centre
    tool: Point = Point(0, 0, 0)
    last: tuple[int, Outcome] | None = None


@dataclass(frozen=True)
class Status:
    epoch: int | None
    tick: int
    base_still: bool
    stops: int
    hold: bool
    arms: tuple[ArmStatus, ...]


def encode(message: Welcome | Status) -> bytes:
    if isinstance(message, Welcome):
        fields = message.version, message.epoch, message.arms, message.wants_rehearsal
        return seal(b"\0" + struct.pack("<BIB?", *fields))
    body = b"\1" + (b"\0" if message.epoch is None else struct.pack("<BI", 1, message.epoch))
    body += struct.pack("<I?B?", message.tick, message.base_still, message.stops, message.hold)
    return seal(body + bytes([len(message.arms)]) + b"".join(map(_pack_arm, message.arms)))


def _pack_arm(arm: ArmStatus) -> bytes:
    picking = struct.pack("<BI3h", 1, arm.picking[0], *arm.picking[1]) if arm.picking else b"\0"
    last = struct.pack("<BIB", 1, *arm.last) if arm.last else b"\0"
    return picking + struct.pack("<3h", *arm.tool) + last


def seal(body: bytes) -> bytes:
    """Makes a frame of a message's bytes: checksum, COBS and the final zero."""
    runs = (body + _crc32c(body)).split(b"\0")
    return b"".join(bytes([len(run) + 1]) + run for run in runs) + b"\0"


def _crc32c(body: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in body:
        crc ^= byte
        for _ in range(8):
            crc = (crc >> 1) ^ 0x82F63B78 if crc & 1 else crc >> 1
    return (crc ^ 0xFFFFFFFF).to_bytes(4, "little")


class Decoder:
    """Gathers bytes into messages. Whatever went wrong, it starts afresh after each zero."""

    def __init__(self) -> None:
        self._begun = b""

    def feed(self, data: bytes) -> list[Greeting | Offer | Damage]:
        *frames, begun = (self._begun + data).split(b"\0")
        self._begun = begun[:MAX_FRAME]
        return [_decode(frame) for frame in frames if frame]


def _decode(frame: bytes) -> Greeting | Offer | Damage:
    if len(frame) >= MAX_FRAME:
        return Damage.TOO_LONG
    runs = []
    while frame:
        if frame[0] > len(frame):
            return Damage.COBS
        runs.append(frame[1 : frame[0]])
        frame = frame[frame[0] :]
    plain = b"\0".join(runs)
    if _crc32c(plain[:-4]) != plain[-4:]:
        return Damage.CHECKSUM
    try:
        return _parse(plain[:-4])
    except (IndexError, ValueError, struct.error):
        return Damage.UNKNOWN


def _parse(body: bytes) -> Greeting | Offer:
    if body[0] == 0:
        return Greeting(*_GREETING.unpack(body))
    kind, rest = Kind(body[0]), body[_OUTLOOK.size :]
    epoch, heard, state, reason, pickable, waiting = _OUTLOOK.unpack_from(body)
    outlook = Outlook(epoch, heard, State(state), Reason(reason), pickable, waiting)
    targets = tuple(
        Target(fields[0], fields[1], Point(*fields[2:5]), Point(*fields[5:8]), *fields[8:])
        for fields in _TARGET.iter_unpack(rest[1:])
    )
    count = b"" if kind is Kind.OUTLOOK else bytes([len(targets)])
    if rest[:1] != count or len(targets) > MAX_TARGETS:
        raise ValueError("the list of targets has the wrong length")
    return Offer(kind, outlook, targets)


def _monotonic_ms() -> int:
    return time.monotonic_ns() // 1_000_000


def _is_before(tick: int, other: int) -> bool:
    """Right across a wrap, for ticks less than 24 days apart."""
    return 0 < (other - tick) % _TICKS < _TICKS // 2


def _knows_of(event: int | None, outlook: Outlook) -> bool:
    """Whether Pippin had heard a status from after `event` when it formed this outlook."""
    return event is None or _is_before(event, outlook.heard)


class Gate:
    """Keeps a controller's side of the protocol.

    A pick starts only once, before its expiry, in the current epoch, on a still base, and only if
    it is of the kind that is wanted. Only a controller that moves nothing may ask for `rehearsal`.
    The base counts as moving until it is set still. `clock` gives milliseconds and never goes back.
    """

    def __init__(
        self, arms: int, *, rehearsal: bool = False, clock: Callable[[], int] = _monotonic_ms
    ) -> None:
        self._clock = clock
        self._wanted = Kind.REHEARSAL if rehearsal else Kind.LIVE
        self._epoch: int | None = None
        self._now = self._stops = 0
        self._base_still = self._hold = False
        self._arms = {arm: ArmStatus() for arm in range(min(arms, MAX_ARMS))}
        self._offer: Offer | None = None
        self._started: deque[tuple[int, int]] = deque(maxlen=_REMEMBERED_STARTS)
        # When the epoch, the base or the hold last changed, and when each arm last started, if
        # that was so lately that Pippin may not know.
        self._changed: int | None = None
        self._starts: dict[int, int] = {}

    def hear(self, message: Greeting | Offer) -> Welcome | None:
        """Takes in a message, and returns the answer to send if it is a greeting."""
        self._pass_time()
        if isinstance(message, Greeting):
            return self._greet(message)
        outlook = message.outlook
        if outlook.epoch == self._epoch:
            current = self._is_fresh(outlook.heard) and _knows_of(self._changed, outlook)
            wanted = message.kind in (self._wanted, Kind.OUTLOOK)
            self._offer = message if current and wanted else None
        return None

    def status(self) -> Status:
        self._pass_time()
        arms = tuple(self._arms.values())
        return Status(self._epoch, self._now, self._base_still, self._stops, self._hold, arms)

    def outlook(self) -> Outlook | None:
        """How things stand with Pippin at this stop, or None if it has not said so lately."""
        self._pass_time()
        return self._offer.outlook if self._offer else None

    def set_base_still(self, still: bool) -> None:
        self._pass_time()
        if still != self._base_still:
            self._base_still, self._stops = still, (self._stops + still) % 256
            self._change()

    def set_hold(self, hold: bool) -> None:
        self._pass_time()
        if hold != self._hold:
            self._hold = hold
            self._change()

    def set_tool(self, arm: int, tool: Point) -> None:
        if not all(isinstance(mm, int) and -(2**15) <= mm < 2**15 for mm in tool):
            raise ValueError(f"a tool point is whole millimetres within 32 m, not {tool}")
        if arm in self._arms:
            self._arms[arm] = replace(self._arms[arm], tool=tool)

    def start(self, arm: int) -> Target | None:
        """Call this as an arm is about to move: the target returned counts as started."""
        self._pass_time()
        offer, state = self._offer, self._arms.get(arm)
        if offer is None or offer.kind != self._wanted or not self._base_still or self._hold:
            return None
        # An arm waits until Pippin has heard of its last start, so that none goes unreported.
        if state is None or state.picking or not _knows_of(self._starts.get(arm), offer.outlook):
            return None
        for target in offer.targets:
            key = offer.outlook.epoch, target.id
            is_new = target.id != EARLIER_ID and key not in self._started
            if is_new and target.arm == arm and _is_before(self._now, target.expiry):
                self._started.append(key)
                self._starts[arm] = self._now
                self._arms[arm] = replace(state, picking=(target.id, target.centre))
                return target
        return None

    def finish(self, arm: int, outcome: Outcome) -> None:
        """Call this once the arm has let go of its fruit, or has given up."""
        state = self._arms.get(arm)
        if state and state.picking:
            picked = state.picking[0]
            last = None if picked == EARLIER_ID else (picked, Outcome(outcome))
            self._arms[arm] = ArmStatus(None, state.tool, last)

    def _greet(self, greeting: Greeting) -> Welcome:
        adopted = greeting.epoch if greeting.version == VERSION else None
        if adopted != self._epoch:
            self._epoch = adopted
            self._change()
            for arm, state in self._arms.items():
                picking = (EARLIER_ID, state.picking[1]) if state.picking else None
                self._arms[arm] = ArmStatus(picking, state.tool, None)
        return Welcome(VERSION, greeting.epoch, len(self._arms), self._wanted is Kind.REHEARSAL)

    def _change(self) -> None:
        self._offer, self._changed = None, self._now

    def _is_fresh(self, then: int) -> bool:
        """A tick in the future counts as long past."""
        return (self._now - then) % _TICKS <= STALE_MS

    def _pass_time(self) -> None:
        """Forgets what has gone stale, before the clock can wrap round to it again."""
        self._now = self._clock() % _TICKS
        if self._offer and not self._is_fresh(self._offer.outlook.heard):
            self._offer = None
        if self._changed is not None and not self._is_fresh(self._changed):
            self._changed = None
        self._starts = {arm: then for arm, then in self._starts.items() if self._is_fresh(then)}


class Port(Protocol):
    """Neither call may wait for long. Each may do only part of its job, or none and return None."""

    def read(self, size: int, /) -> bytes | None: ...

    def write(self, data: bytes, /) -> int | None: ...


class Link:
    """Joins a gate to a port. A port that is opened again needs a new link, not a new gate."""

    def __init__(self, port: Port, gate: Gate) -> None:
        self.damaged: Counter[Damage] = Counter()
        self._port, self._gate, self._decoder = port, gate, Decoder()
        self._welcome: Welcome | None = None
        self._status_sent: int | None = None
        self._unsent = b""

    def poll(self) -> None:
        """Hears Pippin and answers. Call it every 50 ms or sooner. Port errors pass through."""
        for message in self._decoder.feed(self._port.read(4096) or b""):
            if isinstance(message, Damage):
                self.damaged[message] += 1
            else:
                self._welcome = self._gate.hear(message) or self._welcome
        # Nothing queues behind a slow port: what goes out next is the state as it is by then.
        self._unsent = self._unsent or self._due()
        if self._unsent:
            self._unsent = self._unsent[self._port.write(self._unsent) or 0 :]

    def _due(self) -> bytes:
        frames = encode(self._welcome) if self._welcome else b""
        status, self._welcome = self._gate.status(), None
        sent = self._status_sent
        if sent is None or (status.tick - sent) % _TICKS >= STATUS_EVERY_MS:
            frames += encode(status)
            self._status_sent = status.tick
        return frames
