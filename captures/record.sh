#!/bin/sh
# The manifest of this folder: the commands that recorded each file, from librknnrt 1.6.0 (armhf) on
# the virtual NPU. Usage: captures/record.sh LIBRKNNRT OUTPUT_FOLDER, with rkre on PATH.
set -eu
runtime=$1
out=$2
work=${WORK:-$(mktemp -d)}
[ -n "${WORK:-}" ] || trap 'rm -rf "$work"' EXIT

sweep() {
    rkre sweep --runtime "$runtime" --soc "$soc" --fill zero "$@"
}

# draw COUNT OPTION...: seeded random shapes, as many from each doubling of a range as from the next.
seed=0
draw() {
    seed=$((seed + 1))
    sweep --log-scale --seed "$seed" --skip-pages "$seed" -o "$work/$soc/$seed" --random "$@"
}

soc=rk3588
both="--layout normal,native"
# Every type and layout, with N in the type's own steps. Row-major int4 takes a task for each row.
draw 200 --dtype fp16 $both -m 1..2047 -k 32..8192:32 -n 16..512:16
draw 200 --dtype int8 $both -m 1..2047 -k 32..8192:32 -n 32..512:32
draw 150 --dtype int4 --layout native -m 1..1024 -k 32..4096:32 -n 64..512:64
draw 50 --dtype int4 --layout normal -m 1..12 -k 32..10240:32 -n 64..512:64
# Mixed layouts and core masks.
draw 60 --dtype fp16,int8,int4 --ac-layout normal,native --b-layout normal,native \
    --core-mask 0,1,2,4 -m 1..16 -k 32..2048:32 -n 64..256:64
# N in several tiles: alone, with M in several too, and so wide that each row is a task.
draw 90 --dtype fp16,int8,int4 $both -m 1..24 -k 32..256:32 -n 8128..20480:64
draw 40 --dtype fp16,int8 $both -m 256..1400 -k 256..1024:32 -n 8192..9216:32
draw 24 --dtype fp16,int8 $both -m 1..6 -k 32..64:32 -n 30720..40960:32
# K so long that each row is a task.
draw 50 --dtype fp16,int8 $both -m 1..24 -k 8160..10240:32 -n 32..128:32
# Row-major M in several tiles, with weights that just fit their banks or just do not.
draw 150 --dtype fp16,int8 -m 96..700 -k 512..4096:32 -n 32..192:32
draw 30 --dtype fp16,int8 -m 400..800 -k 512..2048:x2 -n 32..256:x2
# Row-major tiles of one to three banks, where the grains change their rule.
draw 120 --dtype fp16,int8 -m 128..1200 -k 32..256:32 -n 32
draw 400 --dtype fp16,int8 -m 28..160 -k 256..1024:32 -n 32
draw 600 --dtype fp16,int8 -m 12..64 -k 1024..8192:32 -n 32
# Every K, with M above the limit on grains. Random draws leave gaps in which that limit steps.
sweep -o "$work/$soc/fp16" --dtype fp16 -m 64 -k 512..4096:32 -n 32
sweep -o "$work/$soc/fp16-narrow" --dtype fp16 -m 48 -k 2048..6144:32 -n 16
sweep -o "$work/$soc/int8" --dtype int8 -m 64 -k 1024..8192:32 -n 32
# Where the grains reach the top of their field.
sweep -o "$work/$soc/top" --dtype fp16,int8 -m 1020..1026,1036,1037 -k 32,64 -n 32

soc=rk3568
draw 250 --dtype fp16 $both -m 1..600 -k 16..2048:16 -n 8..512:8
draw 250 --dtype int8 $both -m 1..600 -k 32..4096:32 -n 16..512:16
draw 60 --dtype fp16,int8 --ac-layout normal,native --b-layout normal,native \
    -m 1..3 -k 32..2048:32 -n 16..1024:16
draw 60 --dtype fp16,int8 $both -m 1..40 -k 32..96:32 -n 2048..20480:16
draw 80 --dtype fp16,int8 $both -m 100..600 -k 512..4096:32 -n 16..64:16
draw 40 --dtype fp16,int8 $both -m 1..24 -k 4096..10240:32 -n 16..64:16
# A single row with N in several tiles.
draw 40 --dtype fp16,int8 $both -m 1 -k 32..256:32 -n 4096..24576:16

for soc in rk3588 rk3568; do
    mkdir -p "$out/$soc"
    rkre pack "$work/$soc"/* --words-only --level 19 -o "$out/$soc/sweep.rkre"
done

# A few shapes of one task each, enough to learn small products from in a moment.
soc=rk3588
sweep -o "$work/small" --dtype fp16,int8 -m 2..32 -k 32..512:32 -n 32..512:32 --random 48
rkre pack "$work/small" --words-only --level 19 -o "$out/$soc/small.rkre"

# Whole captures, with their buffers and results.
probe() {
    rkre probe --runtime "$runtime" --dtype "$1" --layout "$2" -m "$3" -k "$4" -n "$5" -o "$out/$soc/$6"
}
probe int8 normal 4 32 32 int8-4x32x32.jsonl
probe fp16 normal 4 32 16 fp16-4x32x16.jsonl
probe int8 native 4 64 64 int8-native-4x64x64.jsonl
probe fp16 native 4 64 32 fp16-native-4x64x32.jsonl

# Operands whose elements are marked with their index, for rkre learn --layouts.
mark() {
    rkre sweep --runtime "$runtime" --soc "$soc" --fill index -o "$work/marked/$soc" -m 1 "$@"
}
mark --dtype fp16,int8,int4 -k 32,64,96,160 -n 64,128,192
soc=rk3568
mark --dtype fp16,int8 -k 32,64,96,160 -n 16,32,48
for soc in rk3588 rk3568; do
    rkre pack "$work/marked/$soc" --level 19 -o "$out/$soc/marked.rkre"
done
