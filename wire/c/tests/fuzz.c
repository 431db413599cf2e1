/* usage: fuzz FRAMES SEED
 *
 * Feeds the decoder and the gate mutated messages, most of them with a checksum that is right, so
 * that they reach the parser. The sanitizers watch the memory, and the checks watch the rules. */

#include "../pippin_wire.h"
#include "check.h"

static uint64_t random_state;

/* The high half of Knuth's 64-bit linear congruential generator. */
static uint32_t below(uint32_t limit) {
  random_state = random_state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(random_state >> 32) % limit;
}

static uint8_t byte_below(uint32_t limit) { return (uint8_t)below(limit); }

static pippin_decoder decoder;
static pippin_gate gate;
static uint32_t now, pippins_epoch, next_id;
static unsigned long results[PIPPIN_ERROR_UNKNOWN + 1], starts;

/* What the gate has been told since boot, kept apart from it. */
static struct {
  bool rehearsal, greeted, still, hold, busy[PIPPIN_MAX_ARMS];
  uint32_t epoch, last_started;
  pippin_message offer;
} told;

static size_t write_message(uint8_t *body) {
  uint8_t kind = below(20) == 0 ? PIPPIN_GREETING : (uint8_t)(1 + below(3));
  uint8_t *to = pippin_put8_(body, kind);
  if (kind == PIPPIN_GREETING) {
    pippins_epoch += below(4) == 0;
    return (size_t)(pippin_put32_(pippin_put8_(to, PIPPIN_VERSION), pippins_epoch) - body);
  }
  to = pippin_put32_(pippin_put32_(to, pippins_epoch), now - below(below(8) ? 50 : 1100));
  to = pippin_put8_(pippin_put8_(to, byte_below(6)), byte_below(9));
  to = pippin_put16_(to, (uint16_t)below(0x10000));
  if (kind == PIPPIN_OUTLOOK) return (size_t)(to - body);
  /* Nine is one too many, and still fits a frame. */
  uint8_t count = byte_below(10);
  for (to = pippin_put8_(to, count); count > 0; count--) {
    to = pippin_put8_(pippin_put32_(to, next_id + below(4)), byte_below(5));
    for (int i = 0; i < 17; i++) to = pippin_put8_(to, byte_below(256));
    to = pippin_put32_(to, now + below(600) - 100);
  }
  next_id += below(2);
  return (size_t)(to - body);
}

static size_t mutate(uint8_t *bytes, size_t length, size_t most) {
  /* The fields that steer the parser come first. */
  size_t at = below(below(2) ? 14 : (uint32_t)most);
  switch (below(4)) {
    case 0: bytes[at] ^= (uint8_t)(1u << below(8)); return length;
    case 1: bytes[at] = byte_below(below(2) ? 10 : 256); return length;
    case 2: return at;
    default: return length < most ? length + 1 : length;
  }
}

/* The layout, told by lengths and limits alone. */
static bool is_well_formed(const uint8_t *body, size_t length) {
  if (length == 6) return body[0] == 0;
  if (length < 13 || body[9] > 5 || body[10] > 8) return false;
  if (length == 13) return body[0] == 1;
  return (body[0] == 2 || body[0] == 3) && body[13] <= 8 && length == 14 + 26u * body[13];
}

/* Returns the last result that the bytes gave. */
static pippin_result receive(const uint8_t *bytes, size_t length) {
  pippin_result last = PIPPIN_NOTHING_YET;
  for (size_t i = 0; i < length; i++) {
    pippin_message message;
    pippin_welcome welcome;
    pippin_result result = pippin_decode(&decoder, bytes[i], &message);
    if (result == PIPPIN_NOTHING_YET) continue;
    results[last = result]++;
    if (result != PIPPIN_DECODED) continue;
    if (pippin_gate_hear(&gate, &message, now, &welcome)) {
      if (told.epoch != message.greeting.epoch) told.last_started = PIPPIN_EARLIER_ID;
      told.greeted = message.greeting.version == PIPPIN_VERSION;
      told.epoch = message.greeting.epoch;
    } else if (message.outlook.epoch == told.epoch) {
      told.offer = message;
    }
  }
  return last;
}

static void send_a_frame(void) {
  static uint8_t frame[2 * PIPPIN_MAX_FRAME];
  size_t length = write_message(frame + 1);
  while (below(3) == 0) length = mutate(frame + 1, length, PIPPIN_MAX_FRAME - 6);
  pippin_result expected = is_well_formed(frame + 1, length) ? PIPPIN_DECODED : PIPPIN_ERROR_UNKNOWN;
  length = pippin_seal_(frame, frame + 1 + length);
  if (below(8) != 0) {
    CHECK(receive(frame, length) == expected);
    return;
  }
  /* Now damage on the line: after the checksum was made, and with final zeros lost. */
  length = mutate(frame, length, PIPPIN_MAX_FRAME);
  for (uint32_t copies = 1 + below(3); copies > 0; copies--) receive(frame, length - (length > 0));
  receive((const uint8_t[]){0}, 1);
}

static void try_to_start(uint8_t arm) {
  pippin_target target;
  if (!pippin_gate_start(&gate, arm, now, &target)) return;
  CHECK(told.greeted && told.offer.outlook.epoch == told.epoch);
  CHECK(told.offer.kind == (told.rehearsal ? PIPPIN_REHEARSAL : PIPPIN_LIVE));
  CHECK(now - told.offer.outlook.heard <= 1000 && target.expiry - now - 1 < 0x7fffffffu);
  CHECK(told.still && !told.hold && target.arm == arm && !told.busy[arm]);
  CHECK(target.id != PIPPIN_EARLIER_ID && target.id != told.last_started);
  bool offered = false;
  for (uint8_t i = 0; i < told.offer.target_count; i++) {
    offered |= told.offer.targets[i].id == target.id;
  }
  CHECK(offered);
  told.busy[arm] = true;
  told.last_started = target.id;
  starts++;
}

static void work_the_robot(void) {
  now += below(below(50) ? 100 : 2000);
  pippin_gate_set_base_still(&gate, told.still = below(40) != 0, now);
  pippin_gate_set_hold(&gate, told.hold = below(40) == 0, now);
  try_to_start(byte_below(6));
  uint8_t arm = byte_below(6), reply[PIPPIN_MAX_REPLY];
  pippin_gate_finish(&gate, arm, (pippin_outcome)below(6));
  if (arm < PIPPIN_MAX_ARMS) told.busy[arm] = false;
  size_t length = pippin_encode_status(pippin_gate_status(&gate, now), reply);
  CHECK(memchr(reply, 0, length) == &reply[length - 1]);
}

/* The clock wraps within most lives. */
static void boot(void) {
  memset(&told, 0, sizeof told);
  told.rehearsal = below(2);
  (told.rehearsal ? pippin_gate_rehearsal : pippin_gate_live)(&gate, byte_below(6));
  now = 0u - below(100000);
  next_id = 0;
}

int main(int count, char **arguments) {
  CHECK(count == 3);
  unsigned long frames = strtoul(arguments[1], NULL, 10);
  random_state = strtoull(arguments[2], NULL, 10);
  for (unsigned long i = 0; i < frames; i++) {
    if (i % 1000 == 0) boot();
    send_a_frame();
    work_the_robot();
  }
  printf("C: %lu frames, %lu decoded, %lu refused by the parser, %lu starts\n", frames,
         results[PIPPIN_DECODED], results[PIPPIN_ERROR_UNKNOWN], starts);
  /* A run that never got far enough would prove nothing. */
  for (int result = 0; result <= PIPPIN_ERROR_UNKNOWN; result++) CHECK(results[result] > 0);
  CHECK(starts > frames / 200);
}
