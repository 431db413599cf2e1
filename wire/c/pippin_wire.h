/* The controller's side of Pippin's serial protocol: decoder, encoder and gate.
 *
 * C99 or C++, with no allocation and no assumption about the width of `int` or the byte order.
 * Nothing here is safe to call from an interrupt and the main loop at once.
 * docs/protocol.md is the specification, and picker.ino shows the calls in use. */

#ifndef PIPPIN_WIRE_H
#define PIPPIN_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* ---- Messages ---- */

#define PIPPIN_VERSION 1
#define PIPPIN_MAX_ARMS 4
#define PIPPIN_MAX_TARGETS 8
/* Each side takes the other for gone when its last news is older than this. */
#define PIPPIN_STALE_MS 1000u
/* Stands for a pick that began in an earlier epoch. No target has this id. */
#define PIPPIN_EARLIER_ID 0u

typedef enum { PIPPIN_GREETING, PIPPIN_OUTLOOK, PIPPIN_LIVE, PIPPIN_REHEARSAL } pippin_kind;

typedef enum {
  PIPPIN_STATE_STARTING,
  PIPPIN_STATE_LOOKING,
  PIPPIN_STATE_OFFERING,
  PIPPIN_STATE_NOTHING_LEFT,
  PIPPIN_STATE_BLIND,
  PIPPIN_STATE_FAULT
} pippin_state;

typedef enum {
  PIPPIN_REASON_NONE,
  PIPPIN_REASON_BASE_MOVING,
  PIPPIN_REASON_HOLD,
  PIPPIN_REASON_NOT_LIVE,
  PIPPIN_REASON_NO_DEPTH,
  PIPPIN_REASON_NO_FRAMES,
  PIPPIN_REASON_PERCEPTION,
  PIPPIN_REASON_NO_LIGHT,
  PIPPIN_REASON_UNDECIDED
} pippin_reason;

typedef enum {
  PIPPIN_PICKED,
  PIPPIN_NO_GRIP,
  PIPPIN_DROPPED,
  PIPPIN_UNREACHABLE,
  PIPPIN_OBSTRUCTED,
  PIPPIN_ABORTED
} pippin_outcome;

/* Millimetres in an arm's base frame. */
typedef struct {
  int16_t x, y, z;
} pippin_point;

typedef struct {
  uint32_t epoch;
  uint32_t heard; /* the tick of the last status that Pippin heard */
  pippin_state state;
  pippin_reason reason;
  uint8_t pickable, waiting; /* counts of fruit; 255 means that many or more */
} pippin_outlook;

typedef struct {
  uint32_t id;
  uint8_t arm;
  pippin_point centre;
  pippin_point contact; /* on the fruit's visible skin */
  uint16_t diameter_tenth_mm, diameter_sd_tenth_mm;
  uint8_t ripeness_percent;
  uint32_t expiry; /* motion must start before this tick */
} pippin_target;

typedef struct {
  uint8_t version;
  uint32_t epoch;
} pippin_greeting;

/* What Pippin says. A greeting has only `greeting`; every other kind has all but that. */
typedef struct {
  pippin_kind kind;
  pippin_greeting greeting;
  pippin_outlook outlook;
  uint8_t target_count;
  pippin_target targets[PIPPIN_MAX_TARGETS];
} pippin_message;

typedef struct {
  uint8_t version;
  uint32_t epoch;
  uint8_t arms;
  bool wants_rehearsal;
} pippin_welcome;

typedef struct {
  bool is_picking;
  uint32_t picking_id;
  pippin_point picking_centre;
  pippin_point tool;
  bool has_last;
  uint32_t last_id;
  pippin_outcome last_outcome;
} pippin_arm;

typedef struct {
  bool has_epoch;
  uint32_t epoch;
  uint32_t tick;
  bool base_still;
  uint8_t stops;
  bool hold;
  uint8_t arm_count;
  pippin_arm arms[PIPPIN_MAX_ARMS];
} pippin_status;

/* ---- Decoding. Here and below, a name that ends in an underscore is private. ---- */

/* No frame is longer, its final zero included. */
#define PIPPIN_MAX_FRAME 256

/* Starts zeroed, as a static variable does. */
typedef struct {
  size_t length;
  uint8_t bytes[PIPPIN_MAX_FRAME];
} pippin_decoder;

/* The errors are positive, and have the same numbers in every library. */
typedef enum {
  PIPPIN_NOTHING_YET = -1,
  PIPPIN_DECODED = 0,
  PIPPIN_ERROR_TOO_LONG = 1,
  PIPPIN_ERROR_COBS = 2,
  PIPPIN_ERROR_CHECKSUM = 3,
  PIPPIN_ERROR_UNKNOWN = 4
} pippin_result;

/* Bit by bit, since a table would take half of an Arduino Uno's memory. */
static inline uint32_t pippin_crc32c_(const uint8_t *bytes, size_t length) {
  uint32_t crc = 0xffffffffu;
  for (size_t i = 0; i < length; i++) {
    crc ^= bytes[i];
    for (uint8_t bit = 0; bit < 8; bit++) crc = crc & 1u ? (crc >> 1) ^ 0x82f63b78u : crc >> 1;
  }
  return ~crc;
}

/* Reading past the end gives zeros and counts on, so one check of `at` afterwards is enough. */
typedef struct {
  const uint8_t *bytes;
  size_t length, at;
} pippin_reader_;

static inline uint8_t pippin_get8_(pippin_reader_ *from) {
  size_t at = from->at++;
  return at < from->length ? from->bytes[at] : (uint8_t)0;
}

static inline uint16_t pippin_get16_(pippin_reader_ *from) {
  unsigned low = pippin_get8_(from), high = pippin_get8_(from);
  return (uint16_t)(high << 8 | low);
}

static inline uint32_t pippin_get32_(pippin_reader_ *from) {
  uint32_t low = pippin_get16_(from), high = pippin_get16_(from);
  return high << 16 | low;
}

/* C leaves it to the compiler what a cast of 0x8000 or more would give. */
static inline int16_t pippin_get_signed_(pippin_reader_ *from) {
  int32_t value = pippin_get16_(from);
  return (int16_t)(value > 0x7fff ? value - 0x10000 : value);
}

static inline void pippin_get_point_(pippin_reader_ *from, pippin_point *point) {
  point->x = pippin_get_signed_(from);
  point->y = pippin_get_signed_(from);
  point->z = pippin_get_signed_(from);
}

static inline void pippin_get_target_(pippin_reader_ *from, pippin_target *target) {
  target->id = pippin_get32_(from);
  target->arm = pippin_get8_(from);
  pippin_get_point_(from, &target->centre);
  pippin_get_point_(from, &target->contact);
  target->diameter_tenth_mm = pippin_get16_(from);
  target->diameter_sd_tenth_mm = pippin_get16_(from);
  target->ripeness_percent = pippin_get8_(from);
  target->expiry = pippin_get32_(from);
}

static inline bool pippin_get_outlook_(pippin_reader_ *from, pippin_outlook *outlook) {
  outlook->epoch = pippin_get32_(from);
  outlook->heard = pippin_get32_(from);
  uint8_t state = pippin_get8_(from), reason = pippin_get8_(from);
  if (state > PIPPIN_STATE_FAULT || reason > PIPPIN_REASON_UNDECIDED) return false;
  outlook->state = (pippin_state)state;
  outlook->reason = (pippin_reason)reason;
  outlook->pickable = pippin_get8_(from);
  outlook->waiting = pippin_get8_(from);
  return true;
}

static inline bool pippin_get_message_(pippin_reader_ *from, pippin_message *message) {
  memset(message, 0, sizeof *message);
  uint8_t kind = pippin_get8_(from);
  if (kind > PIPPIN_REHEARSAL) return false;
  message->kind = (pippin_kind)kind;
  if (kind == PIPPIN_GREETING) {
    message->greeting.version = pippin_get8_(from);
    message->greeting.epoch = pippin_get32_(from);
  } else if (!pippin_get_outlook_(from, &message->outlook)) {
    return false;
  }
  if (kind == PIPPIN_LIVE || kind == PIPPIN_REHEARSAL) {
    uint8_t count = pippin_get8_(from);
    if (count > PIPPIN_MAX_TARGETS) return false;
    message->target_count = count;
    for (uint8_t i = 0; i < count; i++) pippin_get_target_(from, &message->targets[i]);
  }
  return from->at == from->length;
}

/* Undoes COBS in place: each count but the first becomes a zero, and the plain bytes start at 1. */
static inline bool pippin_restore_zeros_(uint8_t *frame, size_t length) {
  size_t at = 0;
  while (at < length) {
    size_t count = frame[at];
    frame[at] = 0;
    at += count;
  }
  return at == length;
}

/* Takes one byte from the line. `message` means something only after PIPPIN_DECODED.
 * Whatever went wrong, the decoder starts afresh after each zero. */
static inline pippin_result pippin_decode(pippin_decoder *decoder, uint8_t byte,
                                          pippin_message *message) {
  size_t length = decoder->length;
  if (byte != 0) {
    if (length < PIPPIN_MAX_FRAME) decoder->bytes[decoder->length++] = byte;
    return PIPPIN_NOTHING_YET;
  }
  decoder->length = 0;
  if (length == 0) return PIPPIN_NOTHING_YET;
  if (length == PIPPIN_MAX_FRAME) return PIPPIN_ERROR_TOO_LONG;
  if (!pippin_restore_zeros_(decoder->bytes, length)) return PIPPIN_ERROR_COBS;
  if (length < 5) return PIPPIN_ERROR_CHECKSUM;
  pippin_reader_ body = {decoder->bytes + 1, length - 5, 0};
  pippin_reader_ checksum = {body.bytes + body.length, 4, 0};
  if (pippin_get32_(&checksum) != pippin_crc32c_(body.bytes, body.length)) {
    return PIPPIN_ERROR_CHECKSUM;
  }
  return pippin_get_message_(&body, message) ? PIPPIN_DECODED : PIPPIN_ERROR_UNKNOWN;
}

/* ---- Encoding ---- */

/* The longest frame that a controller sends: the status of four busy arms. */
#define PIPPIN_MAX_REPLY 112

static inline uint8_t *pippin_put8_(uint8_t *to, uint8_t value) {
  *to = value;
  return to + 1;
}

static inline uint8_t *pippin_put16_(uint8_t *to, uint16_t value) {
  return pippin_put8_(pippin_put8_(to, (uint8_t)value), (uint8_t)(value >> 8));
}

static inline uint8_t *pippin_put32_(uint8_t *to, uint32_t value) {
  return pippin_put16_(pippin_put16_(to, (uint16_t)value), (uint16_t)(value >> 16));
}

static inline uint8_t *pippin_put_point_(uint8_t *to, pippin_point point) {
  to = pippin_put16_(to, (uint16_t)point.x);
  to = pippin_put16_(to, (uint16_t)point.y);
  return pippin_put16_(to, (uint16_t)point.z);
}

static inline uint8_t *pippin_put_arm_(uint8_t *to, const pippin_arm *arm) {
  to = pippin_put8_(to, arm->is_picking);
  if (arm->is_picking) {
    to = pippin_put_point_(pippin_put32_(to, arm->picking_id), arm->picking_centre);
  }
  to = pippin_put_point_(to, arm->tool);
  to = pippin_put8_(to, arm->has_last);
  if (arm->has_last) to = pippin_put8_(pippin_put32_(to, arm->last_id), (uint8_t)arm->last_outcome);
  return to;
}

/* Makes a frame, in place, of the message from frame[1] up to `end`, and returns its length. */
static inline size_t pippin_seal_(uint8_t *frame, uint8_t *end) {
  end = pippin_put32_(end, pippin_crc32c_(frame + 1, (size_t)(end - frame - 1)));
  *end = 0;
  uint8_t *count = frame;
  for (uint8_t *at = frame + 1; at <= end; at++) {
    if (*at != 0) continue;
    *count = (uint8_t)(at - count);
    count = at;
  }
  return (size_t)(end - frame + 1);
}

/* Returns the length of the frame. */
static inline size_t pippin_encode_welcome(const pippin_welcome *welcome,
                                           uint8_t frame[PIPPIN_MAX_REPLY]) {
  uint8_t *to = pippin_put8_(frame + 1, 0);
  to = pippin_put8_(to, welcome->version);
  to = pippin_put32_(to, welcome->epoch);
  to = pippin_put8_(to, welcome->arms);
  return pippin_seal_(frame, pippin_put8_(to, welcome->wants_rehearsal));
}

static inline uint8_t pippin_limit_arms_(uint8_t arms) {
  return arms < PIPPIN_MAX_ARMS ? arms : (uint8_t)PIPPIN_MAX_ARMS;
}

/* Returns the length of the frame. */
static inline size_t pippin_encode_status(const pippin_status *status,
                                          uint8_t frame[PIPPIN_MAX_REPLY]) {
  uint8_t arms = pippin_limit_arms_(status->arm_count);
  uint8_t *to = pippin_put8_(frame + 1, 1);
  to = pippin_put8_(to, status->has_epoch);
  if (status->has_epoch) to = pippin_put32_(to, status->epoch);
  to = pippin_put32_(to, status->tick);
  to = pippin_put8_(to, status->base_still);
  to = pippin_put8_(to, status->stops);
  to = pippin_put8_(to, status->hold);
  to = pippin_put8_(to, arms);
  for (uint8_t i = 0; i < arms; i++) to = pippin_put_arm_(to, &status->arms[i]);
  return pippin_seal_(frame, to);
}

/* ---- The gate ----
 *
 * A pick starts only once, before its expiry, in the current epoch, on a still base, and only if
 * it is of the kind, live or rehearsal, that is wanted.
 *
 * `now` is in milliseconds, and may wrap but never go back. Every call that takes it also lets
 * time pass, so make one at least once a day. */

/* An offer goes stale within a second, in which far fewer picks than this can start. */
#define PIPPIN_REMEMBERED_STARTS 32

/* When something happened, if that was so lately that Pippin may not know. */
typedef struct {
  bool is_recent;
  uint32_t tick;
} pippin_event_;

/* Its fields are private. */
typedef struct {
  bool wants_rehearsal;
  pippin_status status;
  bool has_outlook;
  pippin_outlook outlook;
  uint8_t target_count;
  pippin_target targets[PIPPIN_MAX_TARGETS];
  /* A ring, whose unused places have PIPPIN_EARLIER_ID. */
  struct {
    uint32_t epoch, id;
  } started[PIPPIN_REMEMBERED_STARTS];
  uint8_t oldest_started;
  pippin_event_ changed; /* the epoch, the base or the hold */
  pippin_event_ starts[PIPPIN_MAX_ARMS];
} pippin_gate;

/* Right across a wrap, for ticks less than 24 days apart. */
static inline bool pippin_is_before(uint32_t tick, uint32_t other) {
  uint32_t ahead = other - tick;
  return ahead != 0 && ahead < 0x80000000u;
}

/* A tick in the future counts as long past. */
static inline bool pippin_is_stale_(uint32_t then, uint32_t now) {
  return (uint32_t)(now - then) > PIPPIN_STALE_MS;
}

/* Whether Pippin had heard a status from after `event` when it formed this outlook. */
static inline bool pippin_knows_of_(pippin_event_ event, const pippin_outlook *outlook) {
  return !event.is_recent || pippin_is_before(event.tick, outlook->heard);
}

/* Forgets what has gone stale, before the clock can wrap round to it again. */
static inline void pippin_pass_time_(pippin_gate *gate, uint32_t now) {
  gate->status.tick = now;
  if (pippin_is_stale_(gate->outlook.heard, now)) gate->has_outlook = false;
  if (pippin_is_stale_(gate->changed.tick, now)) gate->changed.is_recent = false;
  for (uint8_t arm = 0; arm < PIPPIN_MAX_ARMS; arm++) {
    if (pippin_is_stale_(gate->starts[arm].tick, now)) gate->starts[arm].is_recent = false;
  }
}

static inline void pippin_change_(pippin_gate *gate) {
  gate->has_outlook = false;
  gate->changed.is_recent = true;
  gate->changed.tick = gate->status.tick;
}

static inline void pippin_greet_(pippin_gate *gate, pippin_greeting greeting) {
  pippin_status *status = &gate->status;
  bool adopt = greeting.version == PIPPIN_VERSION;
  if (adopt == status->has_epoch && (!adopt || greeting.epoch == status->epoch)) return;
  status->has_epoch = adopt;
  status->epoch = greeting.epoch;
  pippin_change_(gate);
  for (uint8_t arm = 0; arm < status->arm_count; arm++) {
    status->arms[arm].picking_id = PIPPIN_EARLIER_ID;
    status->arms[arm].has_last = false;
  }
}

static inline bool pippin_is_new_(const pippin_gate *gate, uint32_t id) {
  for (uint8_t i = 0; i < PIPPIN_REMEMBERED_STARTS; i++) {
    if (gate->started[i].epoch == gate->outlook.epoch && gate->started[i].id == id) return false;
  }
  return id != PIPPIN_EARLIER_ID;
}

static inline void pippin_note_start_(pippin_gate *gate, const pippin_target *target) {
  gate->started[gate->oldest_started].epoch = gate->outlook.epoch;
  gate->started[gate->oldest_started].id = target->id;
  gate->oldest_started = (uint8_t)((gate->oldest_started + 1) % PIPPIN_REMEMBERED_STARTS);
  gate->starts[target->arm].is_recent = true;
  gate->starts[target->arm].tick = gate->status.tick;
  pippin_arm *arm = &gate->status.arms[target->arm];
  arm->is_picking = true;
  arm->picking_id = target->id;
  arm->picking_centre = target->centre;
}

/* For a controller that moves real arms. Its base counts as moving until it says otherwise. */
static inline void pippin_gate_live(pippin_gate *gate, uint8_t arms) {
  memset(gate, 0, sizeof *gate);
  gate->status.arm_count = pippin_limit_arms_(arms);
}

/* For a controller that moves nothing. */
static inline void pippin_gate_rehearsal(pippin_gate *gate, uint8_t arms) {
  pippin_gate_live(gate, arms);
  gate->wants_rehearsal = true;
}

/* Takes in a message. If it is a greeting, returns true and fills in the `welcome` to send. */
static inline bool pippin_gate_hear(pippin_gate *gate, const pippin_message *message, uint32_t now,
                                    pippin_welcome *welcome) {
  pippin_pass_time_(gate, now);
  if (message->kind == PIPPIN_GREETING) {
    pippin_greet_(gate, message->greeting);
    welcome->version = PIPPIN_VERSION;
    welcome->epoch = message->greeting.epoch;
    welcome->arms = gate->status.arm_count;
    welcome->wants_rehearsal = gate->wants_rehearsal;
    return true;
  }
  const pippin_outlook *outlook = &message->outlook;
  if (gate->status.has_epoch && gate->status.epoch == outlook->epoch) {
    pippin_kind wanted = gate->wants_rehearsal ? PIPPIN_REHEARSAL : PIPPIN_LIVE;
    gate->has_outlook = (message->kind == wanted || message->kind == PIPPIN_OUTLOOK) &&
                        !pippin_is_stale_(outlook->heard, now) &&
                        pippin_knows_of_(gate->changed, outlook);
    gate->outlook = *outlook;
    gate->target_count = message->kind == wanted ? message->target_count : (uint8_t)0;
    memcpy(gate->targets, message->targets, sizeof gate->targets);
  }
  return false;
}

/* Send this at least ten times a second. */
static inline const pippin_status *pippin_gate_status(pippin_gate *gate, uint32_t now) {
  pippin_pass_time_(gate, now);
  return &gate->status;
}

/* How things stand with Pippin at this stop, or NULL if it has not said so lately.
 * The pointer is good until the next call on the gate. */
static inline const pippin_outlook *pippin_gate_outlook(pippin_gate *gate, uint32_t now) {
  pippin_pass_time_(gate, now);
  return gate->has_outlook ? &gate->outlook : NULL;
}

static inline void pippin_gate_set_base_still(pippin_gate *gate, bool still, uint32_t now) {
  pippin_pass_time_(gate, now);
  if (still == gate->status.base_still) return;
  gate->status.base_still = still;
  if (still) gate->status.stops++;
  pippin_change_(gate);
}

static inline void pippin_gate_set_hold(pippin_gate *gate, bool hold, uint32_t now) {
  pippin_pass_time_(gate, now);
  if (hold == gate->status.hold) return;
  gate->status.hold = hold;
  pippin_change_(gate);
}

static inline void pippin_gate_set_tool(pippin_gate *gate, uint8_t arm, pippin_point tool) {
  if (arm < gate->status.arm_count) gate->status.arms[arm].tool = tool;
}

/* Call this as an arm is about to move. If it returns true, `target` counts as started. */
static inline bool pippin_gate_start(pippin_gate *gate, uint8_t arm, uint32_t now,
                                     pippin_target *target) {
  const pippin_status *status = pippin_gate_status(gate, now);
  if (!gate->has_outlook || !status->base_still || status->hold) return false;
  if (arm >= status->arm_count || status->arms[arm].is_picking) return false;
  /* An arm waits until Pippin has heard of its last start, so that none goes unreported. */
  if (!pippin_knows_of_(gate->starts[arm], &gate->outlook)) return false;
  for (uint8_t i = 0; i < gate->target_count; i++) {
    const pippin_target *offered = &gate->targets[i];
    bool is_due = offered->arm == arm && pippin_is_before(now, offered->expiry);
    if (is_due && pippin_is_new_(gate, offered->id)) {
      pippin_note_start_(gate, offered);
      *target = *offered;
      return true;
    }
  }
  return false;
}

/* Call this once the arm has let go of its fruit, or has given up. */
static inline void pippin_gate_finish(pippin_gate *gate, uint8_t arm, pippin_outcome outcome) {
  if (arm >= gate->status.arm_count || !gate->status.arms[arm].is_picking) return;
  pippin_arm *state = &gate->status.arms[arm];
  state->is_picking = false;
  state->has_last = state->picking_id != PIPPIN_EARLIER_ID;
  state->last_id = state->picking_id;
  state->last_outcome = outcome;
}

#endif
