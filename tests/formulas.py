"""Random formulas, captures that follow them, and an evaluator that shares nothing with rkre."""

import random
import re

from support import write_lines

FUNCTIONS = {
    "min": min,
    "max": max,
    "ceil_div": lambda a, b: -(-a // b),
    "align": lambda a, b: -(-a // b) * b,
}
NAMED = list(FUNCTIONS)
INFIX = ["+", "-", "*", "/", "%", "<<", ">>", "&"]
NAME = r"\b(?!(?:if|else)\b)[A-Za-z_][\w.]*+(?!\()"
WIDE_FIELD = 0x1030  # CNA_WEIGHT_SIZE0 is one field of 32 bits


def lazy_selects(text):
    """Python's spelling of select(c, a, b), which leaves the other branch unevaluated."""
    start = text.rfind("select(")
    if start < 0:
        return text
    parts, depth, begin = [], 0, start + len("select(")
    for at in range(begin, len(text)):
        if depth == 0 and text[at] in ",)":
            parts.append(text[begin:at])
            begin = at + 1
            if text[at] == ")":
                break
        depth += (text[at] == "(") - (text[at] == ")")
    condition, a, b = parts
    return lazy_selects(f"{text[:start]}(({a}) if ({condition}) else ({b})){text[begin:]}")


def compiled(text):
    """A function of a mapping from names to values, which gives None where it is undefined."""
    python = re.sub(NAME, r'_["\g<0>"]', lazy_selects(text)).replace("/", "//")
    code = compile(python, text, "eval")

    def evaluate(values):
        try:
            return int(eval(code, FUNCTIONS, {"_": values}))
        except (ZeroDivisionError, ValueError, OverflowError, MemoryError):
            return None

    return evaluate


def random_formula(rng, operators):
    """Any tree of that many operators over x, y and constants up to 64."""
    if operators == 0:
        return rng.choice("xy")
    op = rng.choice(INFIX + NAMED)
    on_left = rng.randrange(operators)
    left, right = random_formula(rng, on_left), random_formula(rng, operators - 1 - on_left)
    if op in ("<<", ">>"):
        left, right = random_formula(rng, operators - 1), rng.randint(1, 5)
    elif on_left == operators - 1 and rng.random() < 0.6:
        right = rng.randint(1, 64)
    elif on_left == 0 and rng.random() < 0.2:
        left = rng.randint(1, 64)
    return f"{op}({left}, {right})" if op in NAMED else f"({left} {op} {right})"


def draw_points(rng, count, top):
    return [{"x": rng.randint(1, top), "y": rng.randint(1, top)} for _ in range(count)]


def random_problem(seed, samples=40, top=200):
    """A formula of one to three operators that varies and fits 32 bits, and points to sample."""
    rng = random.Random(seed)
    while True:
        text = random_formula(rng, rng.choice([1, 2, 2, 3, 3, 3]))
        points = draw_points(rng, samples, top)
        values = list(map(compiled(text), points))
        if all(v is not None and abs(v) < 2**31 for v in values) and len(set(values)) > 2:
            return text, points, values


def holds_far_out(found, truth, top=200):
    """Whether the two agree wherever the truth is defined, at ten times the sampled range."""
    if found is None:
        return False
    ours, theirs = compiled(found), compiled(truth)
    points = draw_points(random.Random(0), 300, 10 * top)
    return all(theirs(p) is None or ours(p) == theirs(p) for p in points)


def word(offset, value):
    return f"{0x100 << (offset >> 12) | 1:04x}{value & 0xFFFFFFFF:08x}{offset:04x}"


def write_capture(path, labels, registers, buffers=()):
    """A capture of one task that writes `registers`, a mapping from offsets to values."""
    words = [word(*item) for item in registers.items()]
    trailer = ["0" * 16, "0101000000000014", "0041000000000000", "00810000000d0008"]
    lines = [{"rkre": 1, "soc": "rk3588", "labels": labels}]
    for number, (address, size) in enumerate(buffers, 1):
        lines.append({"event": "buffer", "id": number, "address": hex(address), "size": size})
    slots = [[0, 1], [0, 0], [0, 0], [0, 0], [0, 0]]
    submit = {"flags": 5, "task_number": 1, "core_mask": 1, "slots": slots, "tasks": 1}
    task = {"enable_mask": 13, "amount": len(words), "words": " ".join(words + trailer)}
    lines += [{"event": "submit", **submit}, {"event": "task", **task}, {"event": "end"}]
    return write_lines(path, lines)


def write_captures(folder, points, registers):
    """A capture for each point; `registers` maps offsets to a value for each."""
    folder.mkdir(parents=True, exist_ok=True)
    return [
        write_capture(folder / f"{i}.jsonl", point, {o: v[i] for o, v in registers.items()})
        for i, point in enumerate(points)
    ]
