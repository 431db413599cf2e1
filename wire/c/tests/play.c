/* Plays a file in the form of wire/vectors.txt, from standard input, to the C library. */

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "../pippin_wire.h"

static pippin_decoder decoder;
static pippin_gate gate;
static uint32_t now;
static uint8_t frame[PIPPIN_MAX_REPLY];
static size_t frame_length;
static char answer[2048];

#define SAY(...) snprintf(answer + strlen(answer), sizeof answer - strlen(answer), __VA_ARGS__)

static bool is(const char *text, const char *other) { return strcmp(text, other) == 0; }
static const char *word(void) { return strtok(NULL, " "); }
static uint32_t value_of(const char *text) { return (uint32_t)strtoul(text, NULL, 10); }
static uint32_t number(void) { return value_of(word()); }
static uint8_t small_number(void) { return (uint8_t)number(); }
static int16_t millimetres(void) { return (int16_t)atoi(word()); }

static void say_message(const pippin_message *message) {
  static const char *const kinds[] = {"greeting", "outlook", "live", "rehearsal"};
  const pippin_outlook *outlook = &message->outlook;
  SAY("%s", kinds[message->kind]);
  if (message->kind == PIPPIN_GREETING) {
    SAY(" %d %" PRIu32, message->greeting.version, message->greeting.epoch);
    return;
  }
  SAY(" %" PRIu32 " %" PRIu32, outlook->epoch, outlook->heard);
  SAY(" %d %d %d %d", outlook->state, outlook->reason, outlook->pickable, outlook->waiting);
  for (uint8_t i = 0; i < message->target_count; i++) {
    const pippin_target *target = &message->targets[i];
    SAY(" | %" PRIu32 " %d", target->id, target->arm);
    SAY(" %d %d %d", target->centre.x, target->centre.y, target->centre.z);
    SAY(" %d %d %d", target->contact.x, target->contact.y, target->contact.z);
    SAY(" %u %u", target->diameter_tenth_mm, target->diameter_sd_tenth_mm);
    SAY(" %d %" PRIu32, target->ripeness_percent, target->expiry);
  }
}

static void say_status(const pippin_status *status) {
  status->has_epoch ? SAY("%" PRIu32, status->epoch) : SAY("-");
  SAY(" %" PRIu32 " %d %d %d", status->tick, status->base_still, status->stops, status->hold);
  for (uint8_t i = 0; i < status->arm_count; i++) {
    const pippin_arm *arm = &status->arms[i];
    arm->is_picking ? SAY(" | %" PRIu32, arm->picking_id) : SAY(" | -");
    arm->has_last ? SAY(" %" PRIu32 " %d", arm->last_id, arm->last_outcome) : SAY(" - -");
  }
  frame_length = pippin_encode_status(status, frame);
}

static pippin_welcome pass_to_gate(const pippin_message *message) {
  pippin_welcome welcome = {0};
  if (pippin_gate_hear(&gate, message, now, &welcome)) {
    frame_length = pippin_encode_welcome(&welcome, frame);
  }
  return welcome;
}

static void receive(void) {
  static const char *const errors[] = {"", "too-long", "cobs", "checksum", "unknown"};
  for (const char *hex = word(); *hex; hex += 2) {
    char digits[] = {hex[0], hex[1], 0};
    pippin_message message;
    pippin_result result = pippin_decode(&decoder, (uint8_t)strtoul(digits, NULL, 16), &message);
    if (result == PIPPIN_NOTHING_YET) continue;
    if (*answer) SAY(", ");
    if (result == PIPPIN_DECODED) {
      say_message(&message);
      pass_to_gate(&message);
    } else {
      SAY("%s", errors[result]);
    }
  }
}

static void greet(void) {
  pippin_message message = {.kind = PIPPIN_GREETING};
  message.greeting.version = small_number();
  message.greeting.epoch = number();
  pippin_welcome welcome = pass_to_gate(&message);
  SAY("welcome %d %" PRIu32, welcome.version, welcome.epoch);
  SAY(" %d %d", welcome.arms, welcome.wants_rehearsal);
}

static void hear(void) {
  const char *kind = word();
  pippin_message message = {.kind = PIPPIN_OUTLOOK};
  if (is(kind, "live")) message.kind = PIPPIN_LIVE;
  if (is(kind, "rehearsal")) message.kind = PIPPIN_REHEARSAL;
  message.outlook.epoch = number();
  message.outlook.heard = number();
  for (const char *id = word(); id; id = word()) {
    pippin_target *target = &message.targets[message.target_count++];
    target->id = value_of(id);
    target->arm = small_number();
    target->expiry = number();
    target->centre = (pippin_point){-20, 140, 1500};
  }
  pass_to_gate(&message);
}

static void boot(void) {
  bool live = is(word(), "live");
  (live ? pippin_gate_live : pippin_gate_rehearsal)(&gate, small_number());
  decoder = (pippin_decoder){0};
  now = 0;
}

static void set_tool(void) {
  uint8_t arm = small_number();
  int16_t x = millimetres(), y = millimetres(), z = millimetres();
  pippin_gate_set_tool(&gate, arm, (pippin_point){x, y, z});
}

static void obey(const char *command) {
  if (is(command, "boot")) {
    boot();
  } else if (is(command, "at")) {
    now = number();
  } else if (is(command, "receive")) {
    receive();
  } else if (is(command, "greet")) {
    greet();
  } else if (is(command, "hear")) {
    hear();
  } else if (is(command, "base")) {
    pippin_gate_set_base_still(&gate, number(), now);
  } else if (is(command, "hold")) {
    pippin_gate_set_hold(&gate, number(), now);
  } else if (is(command, "tool")) {
    set_tool();
  } else if (is(command, "finish")) {
    uint8_t arm = small_number();
    pippin_gate_finish(&gate, arm, (pippin_outcome)number());
  } else if (is(command, "start")) {
    pippin_target target;
    if (pippin_gate_start(&gate, small_number(), now, &target)) SAY("%" PRIu32, target.id);
  } else if (is(command, "outlook")) {
    const pippin_outlook *outlook = pippin_gate_outlook(&gate, now);
    if (outlook) SAY("%" PRIu32, outlook->heard);
  } else if (is(command, "status")) {
    say_status(pippin_gate_status(&gate, now));
  } else if (is(command, "frame")) {
    for (size_t i = 0; i < frame_length; i++) SAY("%02x", frame[i]);
  } else {
    printf("unknown command: %s\n", command);
    exit(EXIT_FAILURE);
  }
}

int main(void) {
  static char line[4096];
  unsigned long checked = 0;
  for (unsigned long row = 1; fgets(line, sizeof line, stdin); row++) {
    line[strcspn(line, "#\n")] = 0;
    for (char *step = line, *next; step && *step; step = next) {
      next = strchr(step, ';');
      if (next) *next++ = 0;
      char *expected = strstr(step, " -> ");
      if (expected) *expected = 0;
      *answer = 0;
      obey(strtok(step, " "));
      if (!expected) continue;
      if (!*answer) SAY("none");
      if (!is(answer, expected + 4)) {
        printf("line %lu: expected %s, but got %s\n", row, expected + 4, answer);
        return EXIT_FAILURE;
      }
      checked++;
    }
  }
  printf("all %lu answers are right\n", checked);
  return checked > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
