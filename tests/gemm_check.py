"""Checks a gemm.json against the shared corpus, with no code in common with rkre learn."""

import json
from collections import Counter

from formulas import compiled

DTYPES = {"int8": (0, 8), "fp16": (2, 16), "int4": (6, 4)}


class Fields(dict):
    """Variables by name, and the formulas' values for the fields that others refer to."""

    def __init__(self, variables, formulas):
        super().__init__(variables)
        self.formulas = formulas

    def __missing__(self, name):
        self[name] = self.formulas[name](self)
        return self[name]


def registers_of(task):
    words = [int(word, 16) for word in task["words"].split()[: task["regcfg_amount"]]]
    return {word & 0xFFFF: word >> 16 & 0xFFFFFFFF for word in words}


def task_variables(entry, states):
    """The labels and tile variables of each task."""
    dtype, bits = DTYPES[entry["dtype"]]
    native = int(entry["layout"] == "native")
    labels = {key: entry[key] for key in "mkn"} | {"dtype": dtype, "bits": bits, "core_mask": 0}
    labels |= {"ac_native": native, "b_native": native, "tasks": len(states), "folded": 0}
    rows = {s[0x1070]: (s[0x4030] + 1) * ((s[0x4034] & 0x1FFF) + 1) for s in states}
    starts, m0 = {}, 0
    for address in sorted(rows):
        starts[address], m0 = m0, m0 + rows[address]
    assert m0 == entry["m"]
    done = Counter()
    for index, state in enumerate(states):
        address, tile_n = state[0x1070], (state[0x403C] & 0x1FFF) + 1
        tile = {"tile_m": rows[address], "tile_n": tile_n, "full_m": max(rows.values())}
        yield labels | tile | {"m0": starts[address], "n0": done[address], "task": index}
        done[address] += tile_n


def placed_entries(folder):
    """Each entry of gemm.json, with its register's offset and its lowest bit and width."""
    places = {}
    for register in json.loads((folder / "registers.json").read_text())["registers"]:
        for field in register.get("fields", []):
            high, _, low = field["bits"].partition(":")
            low, high = int(low or high), int(high)
            name = f"{register['name']}.{field['name']}"
            places[name] = (int(register["offset"], 16), low, high - low + 1)
    entries = json.loads((folder / "gemm.json").read_text())["fields"]
    return [(entry, *places[entry["field"]]) for entry in entries if entry["formula"]]


def wrong_registers(folder, entries):
    """The number of tasks, and how often the formulas get each register wrong, with examples."""
    placed = placed_entries(folder)
    formulas = {entry["field"]: compiled(entry["formula"]) for entry, *_ in placed}
    for value in json.loads((folder / "gemm.json").read_text()).get("values", []):
        formulas[value["name"]] = compiled(value["formula"])
    constant, varying = Counter(), []
    for entry, offset, low, width in placed:
        if entry["formula"].isdigit() and "buffer" not in entry:
            constant[offset] |= int(entry["formula"]) << low
        else:
            varying.append((entry["field"], entry.get("buffer"), offset, low, (1 << width) - 1))
    tasks, wrong, examples = 0, Counter(), {}
    for entry in entries:
        bases = {buffer["role"]: int(buffer["iova"], 16) for buffer in entry["buffers"]}
        bases["b"] = bases.get("b_packed", bases["b"])
        states = [registers_of(task) for task in entry["tasks"]]
        for state, variables in zip(states, task_variables(entry, states), strict=True):
            fields, ours = Fields(variables, formulas), constant.copy()
            for name, buffer, offset, low, mask in varying:
                value = formulas[name](fields) + (bases[buffer] if buffer else 0)
                ours[offset] |= (value & mask) << low
            tasks += 1
            for offset in (o for o in state if state[o] != ours[o]):
                wrong[hex(offset)] += 1
                examples[hex(offset)] = (variables, hex(state[offset]), hex(ours[offset]))
    return tasks, dict(wrong), examples
