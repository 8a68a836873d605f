#!/bin/sh
# Runs clang-tidy on the given C files, or on all. Build first: it needs the generated headers.
set -eu
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- $(git ls-files '*.c' ':!examples/ggml') # it needs the user's ggml
printf '%s\n' "$@" | grep '\.c$' | xargs -P "$(nproc)" -I FILE sh -c '
    out=$(clang-tidy --quiet "$1" -- -std=c11 -D_GNU_SOURCE -DRKRE_VERSION=\"0\" -I. -Iinclude \
        -I"${BUILD:-build}/generated" $(pkg-config --cflags libdrm) 2>&1) ||
        { printf "%s\n" "$out" | grep -v " generated\.$"; exit 1; }' sh FILE
