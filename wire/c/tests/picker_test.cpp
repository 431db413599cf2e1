// Plays Pippin to the example sketch. It is built twice: as it stands, and with REHEARSE=1.

#include <algorithm>

#include "check.h"
#include "mock_arduino.h"

// After the mock, as the Arduino tools put it after Arduino.h.
#include "../picker.ino"

#ifdef EXPECT_REHEARSAL
const bool REHEARSING = true;
#else
const bool REHEARSING = false;
#endif
const uint8_t WANTED = REHEARSING ? PIPPIN_REHEARSAL : PIPPIN_LIVE;
const uint8_t UNWANTED = REHEARSING ? PIPPIN_LIVE : PIPPIN_REHEARSAL;

const Bytes EPOCH = {0x44, 0x33, 0x22, 0x11};
const Bytes CENTRE = {1, 0, 2, 0, 3, 0};
const Bytes TOOL(6, 0);
const Bytes ABSENT = {0}, PRESENT = {1};

Bytes operator+(Bytes first, const Bytes &second) {
  for (uint8_t byte : second) first.push_back(byte);
  return first;
}

Bytes u32(uint32_t value) {
  return {uint8_t(value), uint8_t(value >> 8), uint8_t(value >> 16), uint8_t(value >> 24)};
}

Bytes framed(const Bytes &body) {
  Bytes bytes = Bytes(1) + body + Bytes(5);
  pippin_seal_(bytes.data(), &bytes[1 + body.size()]);
  return bytes;
}

void run_for(uint32_t ms) {
  for (; ms > 0; ms--) {
    clock_ms++;
    loop();
    CHECK(!(REHEARSING && pins[VACUUM_PIN].driven_high));
  }
}

void say(const Bytes &body) {
  for (uint8_t byte : framed(body)) Serial.incoming.push_back(byte);
  run_for(100);
}

void offer(uint8_t kind, uint32_t id) {
  run_for(100);
  Bytes outlook = EPOCH + u32(clock_ms) + Bytes{PIPPIN_STATE_OFFERING, 0, 1, 0};
  Bytes fruit = u32(id) + Bytes{0} + CENTRE + CENTRE + Bytes{200, 2, 19, 0, 88};
  say(Bytes{kind} + outlook + Bytes{1} + fruit + u32(clock_ms + 500));
}

// Whether the last frame is a status that says this of the arm, whatever it says of the switches.
bool reports(const Bytes &arm) {
  bool parked = pins[PARKED_PIN].grounded, hold = !pins[RUN_PIN].grounded;
  Bytes head = Bytes{1} + PRESENT + EPOCH + u32(clock_ms);
  return Serial.written.back() == framed(head + Bytes{parked, parked, hold, 1} + arm);
}

bool is_moving() { return pins[VACUUM_PIN].driven_high; }

void it_sends_its_status_from_boot_and_welcomes_a_greeting() {
  run_for(1000);
  CHECK(Serial.baud == 115200 && Serial.written.size() == 20);
  say(Bytes{PIPPIN_GREETING, 1} + EPOCH);
  Bytes welcome = framed(Bytes{0, 1} + EPOCH + Bytes{1, REHEARSING});
  CHECK(std::count(Serial.written.begin(), Serial.written.end(), welcome) == 1);
}

void it_starts_nothing_until_both_switches_are_closed() {
  offer(WANTED, 1);
  CHECK(reports(ABSENT + TOOL + ABSENT) && !is_moving());
  pins[RUN_PIN].grounded = true;
  offer(WANTED, 2);
  CHECK(reports(ABSENT + TOOL + ABSENT) && !is_moving());
  pins[RUN_PIN].grounded = false;
  pins[PARKED_PIN].grounded = true;
  offer(WANTED, 3);
  CHECK(reports(ABSENT + TOOL + ABSENT) && !is_moving());
  pins[RUN_PIN].grounded = true;
}

void it_ignores_the_other_kind_of_target() {
  offer(UNWANTED, 4);
  CHECK(reports(ABSENT + TOOL + ABSENT) && !is_moving());
}

void it_picks_and_reports_the_outcome(uint32_t id, bool gripped) {
  offer(WANTED, id);
  CHECK(picking && is_moving() == !REHEARSING);
  pins[GRIPPED_PIN].grounded = gripped;
  run_for(PICK_MS);
  Bytes outcome = {uint8_t(gripped ? PIPPIN_PICKED : PIPPIN_NO_GRIP)};
  CHECK(reports(ABSENT + TOOL + PRESENT + u32(id) + outcome) && !is_moving());
}

void a_hold_stops_a_pick_at_once() {
  offer(WANTED, 7);
  CHECK(reports(PRESENT + u32(7) + CENTRE + TOOL + PRESENT + u32(6) + Bytes{PIPPIN_NO_GRIP}));
  pins[RUN_PIN].grounded = false;
  run_for(1);
  CHECK(!is_moving());
  run_for(STATUS_EVERY_MS - 1);
  CHECK(reports(ABSENT + TOOL + PRESENT + u32(7) + Bytes{PIPPIN_ABORTED}));
}

int main() {
  setup();
  it_sends_its_status_from_boot_and_welcomes_a_greeting();
  it_starts_nothing_until_both_switches_are_closed();
  it_ignores_the_other_kind_of_target();
  it_picks_and_reports_the_outcome(5, true);
  it_picks_and_reports_the_outcome(6, false);
  a_hold_stops_a_pick_at_once();
  printf("the sketch greets and picks%s\n", REHEARSING ? " in rehearsal" : "");
}
