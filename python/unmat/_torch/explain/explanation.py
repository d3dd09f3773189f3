"""What `unmat.explain` returns."""

from __future__ import annotations

import html
import linecache
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torch import fx

from ..._binding import Program
from ..compilation import Compilation, Plan
from ..graph.nodes import is_getitem, is_view, location_of, op_name, stored_bytes, tensors
from ..importer import UnsupportedError, import_region, source_line
from ..options import format_bytes
from ..partition.programs import make_program, target_for_plans
from ..runtime.cuda import device_of

#: How many of the tensors that are held outside regions are listed.
_MAX_HELD = 5


@dataclass(frozen=True)
class _Section:
    title: str
    text: str
    svg: str = ""
    program: Program | None = None


def _source_lines(nodes: Sequence[fx.Node]) -> list[str]:
    lines = sorted({line for line in map(source_line, nodes) if line})
    return [f"{file}:{line}  {linecache.getline(file, line).strip()}" for file, line in lines]


def _prefix(node: fx.Node) -> str:
    """The source location of `node` for the start of a line, or nothing if it has none."""
    return f"{location_of(node)}  " if source_line(node) else ""


def _describe_eager(plan: Plan) -> str:
    by_line: dict[str, dict[str, None]] = {}
    for step in plan.steps:
        is_op = isinstance(step, fx.Node) and step.op == "call_function" and tensors(step)
        if is_op and not is_view(step) and not is_getitem(step):
            by_line.setdefault(_prefix(step), {})[op_name(step)] = None
    lines = [f"{line}in eager: {', '.join(ops)}" for line, ops in by_line.items()]
    largest = sorted(plan.held, key=lambda tensor: -stored_bytes(tensor.node))[:_MAX_HELD]
    lines += [f"{_prefix(tensor.node)}{tensor}" for tensor in largest]
    lines.append(f"Intermediates outside regions: {format_bytes(max(plan.live_bytes()))} at most")
    return "\n".join(lines)


def _sections(compilation: Compilation, prefix: str) -> Iterator[_Section]:
    for half, plan in zip(("Forward", "Backward"), compilation.plans, strict=False):
        count = len(plan.regions)
        title = f"{prefix}{half}: {count} region{'' if count == 1 else 's'}"
        yield _Section(title, _describe_eager(plan))
        for number, (region, budget) in enumerate(compilation.budgeted_regions(plan), 1):
            title = f"{prefix}{half}, region {number}"
            lines = [*_source_lines(region.nodes), ""]
            try:
                imported = import_region(region.nodes, region.inputs, region.outputs)
                device_of(region, imported.inputs)
            except UnsupportedError as error:
                fate = "It is left to eager PyTorch" if budget is None else "It breaks the budget"
                yield _Section(title, "\n".join([*lines, f"{fate}, because {error}."]))
                continue
            target = target_for_plans(region)
            program = make_program(imported, budget, compilation.options.strict, target)
            text = "\n".join([*lines, program.explain().rstrip()])
            yield _Section(title, text, program.explain(format="svg"), program)


class Explanation:
    """The plan of each graph. It prints as text, and shows its pictures in a notebook."""

    def __init__(self, compilations: Sequence[Compilation]) -> None:
        self._sections = [
            section
            for number, compilation in enumerate(compilations, 1)
            for section in _sections(compilation, f"Graph {number}. " * (len(compilations) > 1))
        ] or [_Section("No graph", "The function has no tensor ops that PyTorch could trace.")]

    @property
    def pictures(self) -> list[str]:
        """An SVG document for each region."""
        return [section.svg for section in self._sections if section.svg]

    def __repr__(self) -> str:
        return "\n\n".join(f"{s.title}\n{'=' * len(s.title)}\n{s.text}" for s in self._sections)

    def _repr_html_(self) -> str:
        return "\n".join(
            f"<h4>{html.escape(s.title)}</h4>{s.svg}<pre>{html.escape(s.text)}</pre>"
            for s in self._sections
        )

    def _repr_svg_(self) -> str | None:
        """The first region, for a viewer that cannot show HTML."""
        return next(iter(self.pictures), None)
