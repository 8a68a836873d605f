#!/bin/sh
# Prints a C file that holds the given files, for core/assets.c.
set -eu
n=0
for file in "$@"; do
    n=$((n + 1))
    # The checksum makes a compiler cache notice a change.
    printf '__asm__(".pushsection .rodata # %s\\n"\n' "$(cksum < "$file")"
    printf '        "asset%d: .incbin \\"%s\\"\\n.byte 0\\n.popsection");\n' $n "$file"
    printf 'extern const char asset%d[] __attribute__((visibility("hidden")));\n' $n
done | sed 's| # \([0-9 ]*\)| /* \1 */|'
printf '#include "core/assets.h"\nconst rkre_asset_entry rkre_assets[] = {\n'
n=0
for file in "$@"; do
    n=$((n + 1))
    printf '    {"%s", asset%d, %d},\n' "$file" $n "$(wc -c < "$file")"
done
printf '    {0, 0, 0},\n};\n'
