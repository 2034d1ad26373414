#!/usr/bin/env bash
# Installs Grafana's dashboard schema, and the compiler that checks the dashboards against it.
set -euo pipefail

packages=(@grafana/schema@12.2.0 typescript@5.9.3)
folder=.tools/grafana
[[ -f $folder/installed && $(<$folder/installed) == "${packages[*]}" ]] && exit

npm install --prefix $folder --ignore-scripts --no-audit --no-fund --silent "${packages[@]}"
echo "${packages[*]}" >$folder/installed
