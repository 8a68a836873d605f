"""A model's constants and its inputs' scaling, by a reader that shares no code with rkre's."""

import struct
from dataclasses import dataclass

import numpy as np


@dataclass
class Constant:
    data: bytes
    stored_shape: list
    shape: list
    scales: np.ndarray
    zero_points: np.ndarray


class ModelFile:
    """Tables are places in the file's FlatBuffer, and fields have only numbers."""

    def __init__(self, path):
        self.data = path.read_bytes()
        body = 24 if self.data[8] == 1 else 64
        root = body + self.number("I", body)
        self.family = self.vector(root, 1, "u1").tobytes().decode()
        self.graph = self.tables(root, 2)[0]
        self.tensors = self.tables(self.graph, 0)
        self.blobs = self.tables(root, 20) or self.tables(root, 4)

    def number(self, code, place):
        return struct.unpack_from("<" + code, self.data, place)[0]

    def field(self, table, field):
        layout = table - self.number("i", table)
        entry = 4 + 2 * field
        offset = self.number("H", layout + entry) if entry < self.number("H", layout) else 0
        return offset and table + offset

    def vector(self, table, field, dtype):
        place = self.field(table, field)
        start = place and place + self.number("I", place)
        return np.frombuffer(self.data, dtype, place and self.number("I", start), start + 4)

    def tables(self, table, field):
        place = self.field(table, field)
        first = place and place + self.number("I", place) + 4
        return [first + 4 * i + int(n) for i, n in enumerate(self.vector(table, field, "<u4"))]

    def normalization(self):
        """Each input's means and deviations."""
        return [
            [self.vector(table, field, "<f4").astype(float) for field in (0, 1)]
            for table in self.tables(self.graph, 4)
        ]

    def constant(self, index):
        table = self.tensors[index]
        blob = self.field(table, 18)
        return Constant(
            self.vector(self.blobs[blob and self.number("I", blob)], 0, "u1").tobytes(),
            self.vector(table, 3, "<i4").tolist(),
            self.vector(table, 4, "<i4").tolist(),
            self.vector(table, 10, "<f4").astype(float),
            self.vector(table, 11, "<i4"),
        )
