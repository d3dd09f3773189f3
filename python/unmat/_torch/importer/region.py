"""Imports a set of nodes as one function."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Sequence
from typing import Any

from torch import fx

from .builder import Builder
from .checks import IndexChecks
from .layouts import Layout
from .locations import source_line
from .movement import permute
from .nodes import lower_node
from .program import ImportedProgram, Result, UnsupportedError
from .roundings import PIN, Roundings
from .signature import Signature
from .sizes import Hints
from .values import Value, note_singularity, pinned

LOWERING_FAILED = "its lowering failed"

_verdicts: weakref.WeakKeyDictionary[fx.Node, str | None] = weakref.WeakKeyDictionary()


def _lower_alone(node: fx.Node, is_singular: bool = False) -> tuple[Builder, dict[str, fx.Node]]:
    """The ops of `node`, and the name of each operand in them."""
    builder = Builder(Hints(), lambda size: "%size" if size.is_Symbol else None)
    names = {read: f"%input{place}" for place, read in enumerate(node.all_input_nodes)}

    def read(argument: fx.Node) -> Value:
        fake = argument.meta["val"]
        return Value(builder, names[argument], fake.dtype, Layout.of(fake, builder.hints).shape)

    lowered = lower_node(builder, node, read)
    if is_singular:
        note_singularity([lowered] if isinstance(lowered, Value) else lowered)
    return builder, {name: read for read, name in names.items()}


def roundings_of(node: fx.Node, is_singular: bool = False) -> Roundings:
    """What `node` does with the last bits of its operands. It is importable, and no `getitem`.

    `is_singular` says whether its result leads to a root, a logarithm, a divisor or a kink.
    """
    return Roundings.of(*_lower_alone(node, is_singular))


def _try_lowering(node: fx.Node) -> str | None:
    """Lowers `node` alone and drops the text, so that the lowerings are the only rule."""
    try:
        _lower_alone(node)
    except UnsupportedError as error:
        return str(error)
    except Exception as error:
        # Another version of PyTorch may give an op other arguments, and eager still runs it.
        return f"{LOWERING_FAILED}: {error!r}"
    return None


def why_not_importable(node: fx.Node) -> str | None:
    """Why `node` must run in eager, or None if a region may hold it.

    Only nodes that give tensors are importable: arithmetic on sizes stays outside, and a region
    reads the `SymInt`s that it needs. A node with several results must be in the same region as
    its `getitem`s. Tensors are on the CPU, a GPU or the meta device.
    """
    if node.op != "call_function":
        return "it is not a call of an op"
    if node.target is operator.getitem:
        return why_not_importable(node.all_input_nodes[0])
    if node not in _verdicts:
        _verdicts[node] = _try_lowering(node)
    return _verdicts[node]


def is_importable(node: fx.Node) -> bool:
    """Whether a region may hold `node`, given its op, dtypes, devices and arguments."""
    return why_not_importable(node) is None


def has_failed(node: fx.Node) -> bool:
    """Whether `node` was found not to be importable because of a fault in its lowering."""
    return (_verdicts.get(node) or "").startswith(LOWERING_FAILED)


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
        *(f"{alias} = {line.as_mlir()}" for line, alias in builder.aliases.items()),
        f"func.func @main({', '.join(signature.declarations)}) -> ({types}) {{",
        *builder.lines,
        f"}} {builder.location}",
    ]
    return "\n".join(lines) + "\n"
