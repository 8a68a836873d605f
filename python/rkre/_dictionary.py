"""The register dictionary."""

import operator
from collections.abc import Mapping

from rkre._native import PathName, call, encode, library, option_pairs, options
from rkre._records import Record, take_records


class Register(Record):
    """As from `rkre reg --json`: `name`, `register` (its offset), `meaning` and `fields`."""

    _shown = ("name", "register", "value")


def register(
    subject: str | int,
    value: int | None = None,
    *,
    set: Mapping[str, int | str] | None = None,
    soc: str | None = None,
    dict: PathName | None = None,
) -> Register:
    """Looks up a register, a field, an offset or a whole word. It decodes `value`, after storing
    the fields of `set` in it."""
    if not isinstance(subject, str):
        subject = operator.index(subject)
        subject = f"{subject:#06x}" if subject < 0x10000 else f"{subject:016x}"
    settings = [value, *(setting for _, setting in option_pairs({"set": set}))]
    given = options({"set": settings, "soc": soc, "dict": dict})
    return take_records(call(library.rkre_look_up, encode(subject), given), Register)[0]


def registers(*, soc: str | None = None, dict: PathName | None = None) -> list[Register]:
    """All of a SoC's registers, by rising offset."""
    given = options({"soc": soc, "dict": dict})
    return take_records(call(library.rkre_look_up, None, given), Register)
