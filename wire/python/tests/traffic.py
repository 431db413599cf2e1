"""usage: traffic.py ROUNDS SEED

Prints random traffic, with the Python client's answers, in the form of wire/vectors.txt.
Playing that to the Rust and C libraries shows whether the three ever differ.
"""

import random
import struct
import sys

from pippin_wire import seal
from player import Player

# Around each limit, where two gates would most likely differ.
AGES_MS = [0, 0, 0, 0, 1, 1, 10, 50, 50, 100, 999, 1000, 1001, -1]
PAUSES_MS = [0, 1, 1, 10, 50, 50, 50, 100, 100, 100, 100, 499, 1000]
LIVES_MS = [0, 1, 50, 100, 500, 500, 500, 2000, 2**31]


def message(rng, epoch, now, first_id):
    if rng.random() < 0.1:
        return struct.pack("<BBI", 0, rng.choice([1] * 9 + [2]), epoch)
    kind, heard = rng.choice([1, 2, 2, 3, 3]), (now - rng.choice(AGES_MS)) % 2**32
    body = struct.pack("<BIIBB", kind, epoch, heard, rng.randrange(6), rng.randrange(9))
    body += rng.randbytes(2)
    if kind > 1:
        body += bytes([count := rng.randrange(9)])
        for _ in range(count):
            body += struct.pack("<IB", first_id + rng.randrange(8), rng.randrange(4))
            body += rng.randbytes(17) + struct.pack("<I", (now + rng.choice(LIVES_MS)) % 2**32)
    return body


def sometimes_damaged(rng, data):
    if rng.random() < 0.9:
        return data
    at = rng.randrange(min(len(data), rng.choice([14, 256])))
    patch = bytes([rng.choice([0, 1, 6, 9, 0x80, 0xFF, rng.randrange(256)])])
    return data[:at] + patch + data[at + rng.choice([0, 1, 1, 2, 256]) :]


def one_life(rng, rounds):
    yield f"boot {rng.choice(['live', 'rehearsal'])} {rng.randint(1, 4)}"
    now, epoch = -rng.randrange(100 * rounds), 0
    for turn in range(rounds):
        now = (now + rng.choice(PAUSES_MS)) % 2**32
        epoch = rng.randrange(3) if rng.random() < 0.02 else epoch
        yield f"at {now}"
        yield f"base {int(rng.random() > 0.02)}"
        yield f"hold {int(rng.random() < 0.02)}"
        if rng.random() < 0.7:
            frame = seal(sometimes_damaged(rng, message(rng, epoch, now, turn // 4)))
            yield f"receive {sometimes_damaged(rng, frame).hex()}"
        yield from (f"start {arm}" for arm in rng.sample(range(5), 2))
        yield f"finish {rng.randrange(5)} {rng.randrange(6)}"
        yield from ("outlook", "status", "frame")


def main(rounds, seed):
    rng, player, starts = random.Random(seed), Player(), 0
    for _ in range(rounds // 500):
        for step in one_life(rng, 500):
            answer = player.obey(step)
            starts += step.startswith("start") and answer != "none"
            print(f"{step} -> {answer}")
    print(f"traffic: {rounds} rounds, {starts} starts", file=sys.stderr)
    if starts <= rounds // 50:
        sys.exit("too few picks started for this traffic to test a gate")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
