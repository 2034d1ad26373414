#!/usr/bin/env bash
# Installs Hummingbot and Freqtrade, each in an environment of its own, and the client into both
# as docs/guides/bots.md says.
set -euo pipefail

install() {
    local folder=.tools/$1 wanted="$1==$2"
    [[ -f $folder/installed && $(<"$folder/installed") == "$wanted $PWD" ]] && return
    # pyenv's shim finds an installed 3.12 only if it is asked to.
    PYENV_VERSION=3.12 "$uv" venv --quiet --clear --no-project --python 3.12 "$folder"
    "$uv" pip install --quiet --python "$folder" "$wanted" msgspec "websockets>=15"
    "$uv" pip install --quiet --python "$folder" --no-deps --editable .
    echo "$wanted $PWD" >"$folder/installed"
}

uv=$(pyenv which uv 2>/dev/null || command -v uv)
# Hummingbot comes as source, and compiles much sooner unoptimised.
WITHOUT_CYTHON_OPTIMIZATIONS=1 CFLAGS=-g0 CXXFLAGS=-g0 install hummingbot 20260922
install freqtrade 2026.11
