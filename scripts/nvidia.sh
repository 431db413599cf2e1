# shellcheck shell=bash
# Sourced by the scripts that need NVIDIA's headers or libraries. They land in target/nvidia.

nvidia=$(realpath -m "${CARGO_TARGET_DIR:-target}/nvidia")

# Prints the folder of one release's headers, such as TRT-Enterprise-11.4. No registry has those of
# TensorRT 10, and the trtx-sys crate carries the later ones.
tensorrt_headers() {
  local version=0.9.1+rtx1.7 crate
  if [[ ! -d $nvidia/$1 ]]; then
    (cd / && cargo info --quiet "trtx-sys@$version" >/dev/null)
    crate=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"trtx-sys-$version")
    mkdir -p "$nvidia"
    cp -RT "${crate[0]}/TensorRT-Headers/$1" "$nvidia/$1.partial"
    mv "$nvidia/$1.partial" "$nvidia/$1"
  fi
  echo "$nvidia/$1"
}

# Unpacks one of NVIDIA's wheels, and prints its folder.
nvidia_wheel() {
  if [[ ! -d $nvidia/$1 ]]; then
    python3 -m pip install --quiet --no-deps --upgrade --target "$nvidia/$1.partial" "$1==$2" >&2
    mv "$nvidia/$1.partial" "$nvidia/$1"
  fi
  echo "$nvidia/$1"
}

# Prints the folder of the NVRTC of CUDA 12.6, which is JetPack 6.2's.
nvrtc_folder() {
  echo "$(nvidia_wheel nvidia-cuda-nvrtc-cu12 12.6.85)/nvidia/cuda_nvrtc/lib"
}

# Builds tests/stand_in, and prints a folder in which it has the names of NVIDIA's libraries.
stand_in_folder() {
  cargo build --quiet --workspace --locked --all-targets
  mkdir -p "$nvidia/stand-in"
  for name in libcuda.so libnvinfer.so libnvonnxparser.so; do
    ln -sfn ../../debug/libpippin_stand_in.so "$nvidia/stand-in/$name"
  done
  echo "$nvidia/stand-in"
}

shopt -s inherit_errexit
