"""Results, with the keys that the commands print with --json."""

import json
from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

from rkre._native import library, text


class Record(dict[str, Any]):
    """A dictionary whose keys are attributes too, so a list of them makes a data frame."""

    _shown: ClassVar[tuple[str, ...]] = ()

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"this {type(self).__name__} has {', '.join(self)}; no {key!r}")
        return self[key]

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *self]

    def __repr__(self) -> str:
        keys = [key for key in self._shown if self.get(key) is not None] or list(self)
        return f"{type(self).__name__}({', '.join(f'{key}={self[key]!r}' for key in keys)})"


Kind = TypeVar("Kind", bound=Record)


class Records(list[Kind]):
    """A list, and what the command would say besides."""

    passed: bool
    """Whether the command would exit with 0."""
    notes: list[str]
    """What could not be checked."""


def parse(line: str | bytes, kind: type[Kind]) -> Kind:
    return kind(json.loads(line, object_hook=Record))


def take_records(pointer: int, kind: type[Kind]) -> Records[Kind]:
    """Copies an rkre_records, and frees it."""
    try:
        count = library.rkre_records_count(pointer)
        records = Records(parse(library.rkre_records_json(pointer, i), kind) for i in range(count))
        records.passed = bool(library.rkre_records_passed(pointer))
        records.notes = text(library.rkre_records_notes(pointer)).splitlines()
        return records
    finally:
        library.rkre_records_free(pointer)
