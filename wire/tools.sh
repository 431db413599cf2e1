# shellcheck shell=bash
# Sourced by scripts/test-controllers and scripts/fuzz-wire: compiler flags, and the tools for
# microcontrollers, each installed once and with no root.

output=$(realpath -m "${CARGO_TARGET_DIR:-target}/controllers")
mkdir -p "$output"
warnings=(-Wall -Wextra -Wconversion -pedantic -Werror)
sanitizers=(-g "-fsanitize=address,undefined" -fno-sanitize-recover=all)

build_c_fuzzer() {
  gcc -std=c99 -O1 "${warnings[@]}" "${sanitizers[@]}" wire/c/tests/fuzz.c -o "$output/fuzz"
}

# Puts avr-gcc, avr-g++ and simavr on PATH, from Debian's packages if need be.
find_avr_tools() {
  type -P avr-gcc avr-g++ simavr >/dev/null && return
  local root=$output/avr package
  if [[ ! -f $root/installed ]]; then
    rm -rf "$root"
    mkdir "$root"
    (cd "$root" && apt-get download -qq gcc-avr binutils-avr avr-libc simavr libsimavr2 libelf1) ||
      return
    for package in "$root"/*.deb; do dpkg -x "$package" "$root" && rm "$package" || return; done
    touch "$root/installed"
  fi
  PATH=$root/usr/bin:$PATH
  LD_LIBRARY_PATH=$root/usr/lib/$(uname -m)-linux-gnu${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
  export LD_LIBRARY_PATH
  # Unpacking brings no dependencies, so see that both programs start.
  avr-gcc -E -x c /dev/null >/dev/null && [[ $(simavr --list-cores) == *atmega1284p* ]]
}
