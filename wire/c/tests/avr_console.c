/* Lets play.c run on a simulated AVR, where `int` has 16 bits: standard input is vectors.txt, held
 * in flash, and standard output is the first UART, which simavr prints. */

#include <avr/io.h>
#include <avr/pgmspace.h>
#include <stdio.h>

__asm__(".pushsection .progmem.data, \"a\"\n"
        "vectors: .incbin \"wire/vectors.txt\"\n"
        ".byte 0\n"
        ".popsection");
extern const char vectors[] PROGMEM;

static int get(FILE *stream) {
  static const char *next = vectors;
  (void)stream;
  return pgm_read_byte(next) ? pgm_read_byte(next++) : _FDEV_EOF;
}

static int put(char letter, FILE *stream) {
  (void)stream;
  loop_until_bit_is_set(UCSR0A, UDRE0);
  UDR0 = (uint8_t)letter;
  return 0;
}

__attribute__((constructor)) static void open_console(void) {
  UCSR0B = _BV(TXEN0);
  fdevopen(put, get);
}

/* simavr ends when the chip sleeps with its interrupts off. */
__attribute__((destructor)) static void halt(void) { __asm__ volatile("cli\nsleep"); }
