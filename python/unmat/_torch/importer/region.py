"""Imports a set of nodes as one function."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from torch import fx

from .checks import IndexChecks
from .layouts import Layout
from .locations import source_line
from .movement import permute
from .nodes import lower_node
from .program import ImportedProgram, Result
from .signature import Signature
from .values import Value, pinned

#: The pin that a node's results get, `"pinned"` or `"repeated"`, as a key of its `meta`.
PIN = "unmat_pin"


def _name(node: fx.Node) -> str:
    """Such as `aten.mm`."""
    if node.target is operator.getitem:
        return _name(node.all_input_nodes[0])
    return str(node.target.overloadpacket)


def import_region(
    nodes: Sequence[fx.Node], inputs: Sequence[fx.Node], outputs: Sequence[fx.Node]
) -> ImportedProgram:
    """The function that computes `outputs` from `inputs`.

    `nodes` are importable and in topological order. `inputs` holds every other node that they
    read, tensors and `SymInt`s. `outputs` are tensors among `nodes`. Each result is a fresh, dense
    array, so a view that must alias its base, or keep gaps or zero strides, belongs outside.

    Raises `UnsupportedError` if a symbolic size can be read from no input and no placeholder.
    """
    signature = Signature(inputs, outputs[0].graph)
    signature.declare_arrays(nodes)
    builder = signature.builder
    values: dict[fx.Node, Any] = {}

    def read(node: fx.Node) -> Any:
        if node not in values:
            values[node] = signature.read(node)
        return values[node]

    checks = IndexChecks(builder)
    for node in nodes:
        builder.move_to(source_line(node), _name(node))
        builder.is_repeated = node.meta.get(PIN) == "repeated"
        values[node] = lower_node(builder, node, read)
        is_pinned = builder.is_repeated or (node.meta.get(PIN) and node in outputs)
        if is_pinned and isinstance(values[node], Value):
            values[node] = pinned(values[node])
        builder.is_repeated = False
        checks.visit(node)

    arrays, results = [], []
    for node in outputs:
        builder.move_to(source_line(node), _name(node))
        order = Layout.of(node.meta["val"], builder.hints).order
        arrays.append(permute(values[node], order))
        results.append(Result(arrays[-1].dtype, tuple(map(order.index, range(len(order))))))
    checksums = [] if checks.checksum is None else [checks.checksum]
    return ImportedProgram(
        _function_text(signature, arrays + checksums),
        tuple(signature.inputs),
        tuple(signature.arguments),
        tuple(results),
        tuple(checksum.dtype for checksum in checksums),
    )


def _function_text(signature: Signature, results: Sequence[Value]) -> str:
    builder = signature.builder
    types = ", ".join(result.type for result in results)
    builder.add(f"return {', '.join(result.name for result in results)} : {types}")
    lines = [
        *(f"{alias} = loc({line.as_mlir()})" for line, alias in builder.aliases.items()),
        f"func.func @main({', '.join(signature.declarations)}) -> ({types}) {{",
        *builder.lines,
        f"}} {builder.location}",
    ]
    return "\n".join(lines) + "\n"
