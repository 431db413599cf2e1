# shellcheck shell=bash disable=SC2034 # its variables are for the scripts that source it
# Sourced by the cross scripts: installs a linker, a C++ compiler and qemu from conda-forge, with no root.
#
# Its system root has glibc 2.28, so what it links runs on any JetPack, whatever this machine has.

target=aarch64-unknown-linux-gnu
output=$(realpath -m "${CARGO_TARGET_DIR:-target}/cross")
toolchain=$output/toolchain
tools=$toolchain/bin/aarch64-conda-linux-gnu
gcc_folder=$toolchain/lib/gcc/aarch64-conda-linux-gnu/14.3.0
qemu=$toolchain/bin/qemu-execve-aarch64
export QEMU_LD_PREFIX=$toolchain/aarch64-conda-linux-gnu/sysroot
export QEMU_SET_ENV=LD_LIBRARY_PATH=$gcc_folder # for libgcc_s
packages=(gxx_linux-aarch64=14.3.0 sysroot_linux-aarch64=2.28 qemu-execve-aarch64=10.2.2)

if [[ $(cat "$toolchain/installed.txt" 2>/dev/null) != "${packages[*]}" ]]; then
  conda=$(type -P micromamba mamba conda | head -1) || true
  if [[ -z $conda ]]; then
    echo "error: the cross toolchain comes from conda-forge: install micromamba, mamba or conda" >&2
    exit 2
  fi
  rm -rf "$toolchain"
  "$conda" create --yes --quiet --prefix "$toolchain" --override-channels --channel conda-forge \
    "${packages[@]}" >&2
  echo "${packages[*]}" >"$toolchain/installed.txt"
fi
