#!/bin/sh
# The whole loop, with no board and no vendor library. `make demo` runs it.
set -eu
source=$(cd "$(dirname "$0")/.." && pwd)
PATH=$(cd "$1" && pwd):$PATH
rm -rf "$1/demo"
mkdir "$1/demo"
cd "$1/demo"
ln -s "$source/captures" captures

step() {
    printf '\n== %s\n' "$1"
    shift
    printf '$ %s\n' "$*"
    "$@"
}
shape='--dtype int8 --layout normal -m 13 -k 352 -n 96'
