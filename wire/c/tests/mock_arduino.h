// As much of Arduino as picker.ino uses, with the clock, the pins and the line in the test's hands.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

using Bytes = std::vector<uint8_t>;

enum { LOW, HIGH };
enum { INPUT, OUTPUT, INPUT_PULLUP };

// An open input without its pull-up floats, and here reads as closed.
struct {
  int mode;
  bool grounded, driven_high;
} pins[14];
uint32_t clock_ms;

uint32_t millis() { return clock_ms; }
void pinMode(uint8_t pin, int mode) { pins[pin].mode = mode; }
int digitalRead(uint8_t pin) { return pins[pin].mode == INPUT_PULLUP && !pins[pin].grounded; }
void digitalWrite(uint8_t pin, int level) { pins[pin].driven_high = level == HIGH; }

struct {
  long baud;
  std::deque<uint8_t> incoming;
  std::vector<Bytes> written;

  void begin(long rate) { baud = rate; }
  int available() { return static_cast<int>(incoming.size()); }
  int read() {
    int byte = incoming.front();
    incoming.pop_front();
    return byte;
  }
  void write(const uint8_t *bytes, size_t length) { written.emplace_back(bytes, bytes + length); }
} Serial;
