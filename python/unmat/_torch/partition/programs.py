"""The compiler's program for a region, and the processor that it is planned for."""

from __future__ import annotations

import functools
import weakref
from typing import Any, NamedTuple

from ..._binding import Device, Program
from ..._errors import Error
from .. import options
from ..graph.nodes import tensors
from ..importer import ImportedProgram
from . import tf32
from .answer import Region


class Target(NamedTuple):
    """What a program is planned for, as `Program` takes it."""

    cpu: str = "native"
    device: Device | None = None
    tf32: bool = False


HOST = Target()

_open_for_plans = functools.cache(Device)


def target_for_plans(region: Region) -> Target:
    """The target for explaining or pricing `region`. It needs no self-test and no GPU."""
    torch_device = next(fake.device for node in region.outputs for fake in tensors(node))
    if torch_device.type != "cuda":
        return HOST
    rounds = bool(tf32.flags_of(region))
    try:
        return Target(device=_open_for_plans(torch_device.index), tf32=rounds)
    except Error:
        return Target("sm_80+tf32" if rounds else "sm_80")


#: Equal regions, such as the layers of a model, share their code.
_programs: weakref.WeakValueDictionary[tuple[Any, ...], Program]
_programs = weakref.WeakValueDictionary()


def make_program(
    imported: ImportedProgram, budget: int | None, strict: bool, target: Target = HOST
) -> Program:
    key = imported.text, budget, strict, target, options.search
    program = _programs.get(key)
    if program is None:
        program = _programs[key] = Program(
            key[0],
            name="<graph>",
            budget=budget,
            strict=strict,
            search=options.search,
            **target._asdict(),
        )
    return program
