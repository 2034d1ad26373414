#!/usr/bin/env bash
# Installs an EVM node and the pools' compiled contracts for the pool tests. Their licences
# (GPL, BUSL) keep them out of the repository.
set -euo pipefail

packages=(
    @foundry-rs/anvil@1.7.1
    @pancakeswap/v3-core@1.0.2
    @uniswap/v2-core@1.0.1
    @uniswap/v3-core@1.0.1
    @uniswap/v4-core@1.0.2
)
folder=.tools/evm
[[ -f $folder/installed && $(<$folder/installed) == "${packages[*]}" ]] && exit

if ! command -v npm >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends npm
fi
npm install --prefix $folder --ignore-scripts --no-audit --no-fund --silent "${packages[@]}"
echo "${packages[*]}" >$folder/installed
