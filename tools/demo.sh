#!/bin/sh
# The whole loop, with no board and no vendor library. `make demo` runs it.
set -eu
captures=$(cd "$(dirname "$0")/../captures" && pwd)
PATH=$(cd "$1" && pwd):$PATH
rm -rf "$1/demo"
mkdir "$1/demo"
cd "$1/demo"
ln -s "$captures" captures

step() {
    printf '\n== %s\n' "$1"
    shift
    printf '$ %s\n' "$*"
    "$@"
}

step "Learn a formula for each field from the vendor's programs in captures/" \
    rkre learn captures/rk3588/small.rkre -o learned > learn.txt
head -n 3 learn.txt
grep -E 'DATAIN_HEIGHT|WEIGHT_BYTES |DATA_ENTRIES|DST_BASE_ADDR' learn.txt | grep ' = '
tail -n 1 learn.txt

step 'Synthesize a shape that is not among them, from those formulas, and check it' \
    rkre synth --dict learned --dtype int8 -m 13 -k 352 -n 96 --check -o synth.jsonl
step 'Run it on the virtual NPU, under the recorder' \
    rkre trace -o recorded.jsonl --virtual -- rkre replay synth.jsonl --device /dev/dri/card1
step 'Read what the recorder saw' \
    rkre dump recorded.jsonl --field CNA_CBUF_CON0,CNA_DATA_SIZE0,DPU_DST_BASE_ADDR
step 'Look for hazards' rkre lint recorded.jsonl
step 'Replay the recording at new addresses, through the other driver' \
    rkre replay recorded.jsonl --driver rocket

printf '\nThe files are in %s/demo.\n' "$1"
