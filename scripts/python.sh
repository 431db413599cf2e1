# shellcheck shell=bash
# Sourced by the scripts that need Python packages.

# Or ONNX Runtime stores a device id, and reports to Microsoft.
export ORT_DISABLE_TELEMETRY=1

# Puts on PATH a Python that has the packages of one requirements file, installing them once.
python_with() {
  local venv
  venv=$(dirname "$(realpath "$1")")/.venv
  if ! cmp -s "$1" "$venv/installed.txt"; then
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --requirement "$1"
    cp "$1" "$venv/installed.txt"
  fi
  PATH=$venv/bin:$PATH
}
