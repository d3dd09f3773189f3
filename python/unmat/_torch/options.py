"""The options of `unmat.compile` and of `torch.compile(options=...)`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, cast, get_args

from .._errors import InputError
from .._executors import ProgressCallback
from .._sizes import parse_budget

#: Tests set this to send every importable op through unmat, whether or not that is faster.
take_everything = False
#: Tests set this to run whatever a graph stores on slabs of so many rows, however small it is.
slab_parts: int | None = None
#: Tests set this to run CPU tensors through the CUDA path, on the emulator.
emulate_cuda = False
#: Tests of the regions clear this, so that `rest="auto"` never waits for Inductor.
may_choose_inductor = True
#: Tests set this to "never" or "always", as the option of --unmat-stream.
search: str | None = None

#: What runs the ops that are in no region.
Rest = Literal["auto", "inductor", "eager"]


@dataclass(frozen=True)
class Options:
    #: In bytes.
    budget: int | None = None
    strict: bool = False
    progress: bool | ProgressCallback = False
    rest: Rest = "auto"
    #: No option of the user's. In the step of a loop, values of more bytes than this are large.
    _large_bytes: int | None = None

    @property
    def observer(self) -> Any:
        """What `unmat.explain` shows each compilation and region to. A user's call has none."""
        return None

    @staticmethod
    def parse(given: Mapping[str, Any]) -> Options:
        names = [field.name for field in fields(Options) if not field.name.startswith("_")]
        for name in given:
            if name not in names:
                raise InputError(f"unmat: error: unknown option {name!r}; the options are {names}")
        strict = given.get("strict", False)
        if not isinstance(strict, bool):
            raise InputError(f"unmat: error: 'strict' must be True or False, not {strict!r}")
        progress = given.get("progress", False)
        if not (isinstance(progress, bool) or callable(progress)):
            raise InputError(
                f"unmat: error: 'progress' must be True, False or a function, not {progress!r}"
            )
        budget, rest = parse_budget(given.get("budget")), given.get("rest", "auto")
        if not isinstance(rest, str) or rest not in get_args(Rest):
            raise InputError(f"unmat: error: 'rest' must be one of {get_args(Rest)}, not {rest!r}")
        if rest == "inductor" and budget is not None:
            raise InputError(
                "unmat: error: a budget cannot bound Inductor's memory; leave out rest='inductor'"
            )
        return Options(budget, strict, progress, cast(Rest, rest))
