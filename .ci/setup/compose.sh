# Debian's Compose is too old for the file in deploy/.
set -euo pipefail
[ -x .tools/compose/bin/docker-compose ] ||
    micromamba create --quiet --yes --prefix "$PWD/.tools/compose" --channel conda-forge docker-compose
