// A controller for one arm, whose whole motion is two seconds of vacuum. Put yours in `drive_arm`.
//
// As it stands it takes only live targets, and starts none until both switches are closed, so a
// board with nothing wired to it, or a broken wire, does nothing.

#include "pippin_wire.h"

// With 1, it asks for targets from recordings and simulations, and `drive_arm` is never called.
#ifndef REHEARSE
#define REHEARSE 0
#endif

// Each switch closes to ground.
const uint8_t PARKED_PIN = 2;   // closed while the base stands still
const uint8_t RUN_PIN = 3;      // open to hold
const uint8_t GRIPPED_PIN = 4;  // closed while the cup has a fruit
const uint8_t VACUUM_PIN = 13;

const uint32_t STATUS_EVERY_MS = 50;
const uint32_t PICK_MS = 2000;

pippin_decoder decoder;
pippin_gate gate;
uint8_t frame[PIPPIN_MAX_REPLY];
uint32_t status_sent;

bool picking;
pippin_target target;
uint32_t pick_began;

bool is_closed(uint8_t pin) { return digitalRead(pin) == LOW; }

// Called on every loop, and must not wait: the serial buffer fills in 5 ms.
// While `picking`, a real arm heads for `target.contact` and reports with `pippin_gate_set_tool`.
void drive_arm() { digitalWrite(VACUUM_PIN, picking ? HIGH : LOW); }

void hear_pippin() {
  pippin_message message;
  pippin_welcome welcome;
  for (int waiting = Serial.available(); waiting > 0; waiting--) {
    if (pippin_decode(&decoder, (uint8_t)Serial.read(), &message) == PIPPIN_DECODED &&
        pippin_gate_hear(&gate, &message, millis(), &welcome)) {
      Serial.write(frame, pippin_encode_welcome(&welcome, frame));
    }
  }
}

void finish_pick(pippin_outcome outcome) {
  pippin_gate_finish(&gate, 0, outcome);
  picking = false;
}

void setup() {
  pinMode(PARKED_PIN, INPUT_PULLUP);
  pinMode(RUN_PIN, INPUT_PULLUP);
  pinMode(GRIPPED_PIN, INPUT_PULLUP);
  pinMode(VACUUM_PIN, OUTPUT);
  Serial.begin(115200);
  if (REHEARSE) {
    pippin_gate_rehearsal(&gate, 1);
  } else {
    pippin_gate_live(&gate, 1);
  }
}

void loop() {
  hear_pippin();
  uint32_t now = millis();
  bool parked = is_closed(PARKED_PIN), hold = !is_closed(RUN_PIN);
  pippin_gate_set_base_still(&gate, parked, now);
  pippin_gate_set_hold(&gate, hold, now);

  // The gate only decides what starts. Stopping a pick is the controller's job.
  if (!picking) {
    picking = pippin_gate_start(&gate, 0, now, &target);
    pick_began = now;
  } else if (hold || !parked) {
    finish_pick(PIPPIN_ABORTED);
  } else if (now - pick_began >= PICK_MS) {
    finish_pick(is_closed(GRIPPED_PIN) ? PIPPIN_PICKED : PIPPIN_NO_GRIP);
  }
  if (!REHEARSE) drive_arm();

  if (now - status_sent >= STATUS_EVERY_MS) {
    Serial.write(frame, pippin_encode_status(pippin_gate_status(&gate, now), frame));
    status_sent = now;
  }
}
