"""Stands in for qemu-system-aarch64. $SCENE says what its machine does."""

import os
import re
import shutil
import struct
import sys
import time

ARGUMENTS = " ".join(sys.argv)
CONSOLE, PORT, MONITOR, _ = map(int, re.findall(r"socket,id=line\d+,fd=(\d+)", ARGUMENTS))
OUTPUT, ERRORS, STARTED, STATUS = 1, 2, 3, 4


def send(kind, data):
    os.write(PORT, struct.pack("<II", kind, len(data)) + data)


scene = os.environ["SCENE"]
shutil.copy(re.search(r"-dtb (\S+)", ARGUMENTS)[1], "tree")
# As QEMU's serial port does, it waits for room, and answers nothing meanwhile.
for number in range(20000 if scene == "talkative" else 60):
    os.write(CONSOLE, b"line %d\r\n" % number)
if scene == "deaf":
    time.sleep(60)
os.read(MONITOR, 100)
os.write(MONITOR, b'{"return": {}}\n')
if scene == "panic":
    os.write(CONSOLE, b"[ 1.0] Kernel panic - not syncing: on purpose\r\n")
    sys.exit()
send(STARTED, bytes([scene != "unbound"]))
send(OUTPUT, b"out\n")
send(ERRORS, b"err\n")
send(STATUS, bytes([0 if scene == "unbound" else 7]))
time.sleep(60)
