import re
import unittest
from pathlib import Path

from player import Player

ROOT = Path(__file__).parents[3]
VECTORS = (ROOT / "wire/vectors.txt").read_text()


class Vectors(unittest.TestCase):
    def test_the_client_gives_every_answer(self):
        player, checked = Player(), 0
        for row, line in enumerate(VECTORS.splitlines(), 1):
            for step in filter(None, line.partition("#")[0].split(";")):
                command, arrow, expected = step.partition(" -> ")
                answer = player.obey(command)
                if arrow:
                    self.assertEqual(answer, expected, f"line {row}: {command}")
                    checked += 1
        self.assertGreater(checked, 0)

    def test_each_worked_example_in_the_docs_is_a_vector_and_adds_up(self):
        page = (ROOT / "docs/protocol.md").read_text()
        examples = re.findall(r"```\n(message .*?)\nframe +(.*?)```", page, re.DOTALL)
        self.assertEqual(len(examples), 7)
        for fields, frame in examples:
            frame = bytes.fromhex(frame)
            self.assertIn(frame.hex(), VECTORS)
            rows = [row[10:].split("  ")[0] for row in fields.splitlines()]
            plain = bytes.fromhex(" ".join(rows))
            # COBS changes only the zeros.
            kept = bytes(sent if byte else 0 for byte, sent in zip(plain, frame[1:-1], strict=True))
            self.assertEqual(kept, plain)
