#!/usr/bin/env python3
"""Prints one field's values for each layer of a network: tabulate.py FILE FIELD"""

import sys
from collections import defaultdict

import rkre

path, field = sys.argv[1:]
capture = rkre.open(path)
values: dict[int, list[int]] = defaultdict(list)
for task in capture.tasks:
    if task.layer:
        values[task.layer.index].append(task.fields[field])

for layer in capture.layers:
    if layer.index in values:
        shape = "x".join(map(str, layer.outputs[0])) if layer.outputs else ""
        print(f"{layer.index:4} {layer.op:16} {shape:16}", *values[layer.index])
