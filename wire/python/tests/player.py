"""Obeys the commands of wire/vectors.txt with the Python client."""

from dataclasses import astuple

import pippin_wire as wire

CENTRE = wire.Point(-20, 140, 1500)


def words(*values):
    """Numbers, however deeply nested, with `-` for what is absent."""
    return " ".join(
        words(*value) if isinstance(value, tuple) else "-" if value is None else str(int(value))
        for value in values
    )


def describe(message):
    if isinstance(message, wire.Damage):
        return message.name.lower().replace("_", "-")
    if isinstance(message, wire.Greeting):
        return f"greeting {words(astuple(message))}"
    parts = [words(astuple(part)) for part in (message.outlook, *message.targets)]
    return f"{message.kind.name.lower()} {' | '.join(parts)}"


class Player:
    """Has a method for each command."""

    def obey(self, step):
        command, *arguments = step.split()
        if command != "receive":
            arguments = [word if word.isalpha() else int(word) for word in arguments]
        answer = getattr(self, command)(*arguments)
        return "none" if answer is None else str(answer)

    def boot(self, kind, arms):
        self.now, self.decoder = 0, wire.Decoder()
        self.gate = wire.Gate(arms, rehearsal=kind == "rehearsal", clock=lambda: self.now)

    def at(self, tick):
        self.now = tick

    def receive(self, digits):
        messages = self.decoder.feed(bytes.fromhex(digits))
        for message in messages:
            if not isinstance(message, wire.Damage) and (welcome := self.gate.hear(message)):
                self.said = welcome
        return ", ".join(map(describe, messages)) or None

    def greet(self, version, epoch):
        self.said = self.gate.hear(wire.Greeting(version, epoch))
        return f"welcome {words(astuple(self.said))}"

    def hear(self, kind, epoch, heard, *numbers):
        outlook = wire.Outlook(epoch, heard, wire.State.OFFERING, wire.Reason.NONE, 0, 0)
        targets = tuple(
            wire.Target(name, arm, CENTRE, wire.Point(0, 0, 0), 0, 0, 0, expiry)
            for name, arm, expiry in zip(numbers[::3], numbers[1::3], numbers[2::3], strict=True)
        )
        self.gate.hear(wire.Offer(wire.Kind[kind.upper()], outlook, targets))

    def base(self, still):
        self.gate.set_base_still(bool(still))

    def hold(self, hold):
        self.gate.set_hold(bool(hold))

    def tool(self, arm, *point):
        self.gate.set_tool(arm, wire.Point(*point))

    def finish(self, arm, outcome):
        self.gate.finish(arm, wire.Outcome(outcome))

    def start(self, arm):
        return (target := self.gate.start(arm)) and target.id

    def outlook(self):
        return (outlook := self.gate.outlook()) and outlook.heard

    def status(self):
        status = self.said = self.gate.status()
        head = words(status.epoch, status.tick, status.base_still, status.stops, status.hold)
        arms = [words(a.picking and a.picking[0], a.last or (None, None)) for a in status.arms]
        return " | ".join([head, *arms])

    def frame(self):
        return wire.encode(self.said).hex()
