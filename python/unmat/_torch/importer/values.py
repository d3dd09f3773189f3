"""Tensors of the function being written, with NumPy's operators and broadcasting.

Each scalar op becomes one `unmat.map`, which is the form that the algebra reads. Nothing is
promoted: a Python number takes the type of the other operand.
"""

from __future__ import annotations

import platform
from collections.abc import Callable, Sequence

import torch

from ..._text import Access, Block, Named
from .builder import Builder
from .elements import (
    Kind,
    Number,
    constant_op,
    converted,
    element_type,
    kind_of,
    tensor_type,
    widened,
)
from .program import UnsupportedError
from .scalar_ops import conversion_steps, find_scalar_op
from .sizes import Shape, Size, simplified


class Value:
    """A tensor. If `fill` is set, every element is that number, and maps take it as a scalar."""

    def __init__(
        self,
        builder: Builder,
        name: str | None,
        dtype: torch.dtype,
        shape: Sequence[Size],
        fill: Number | None = None,
    ) -> None:
        self.builder = builder
        self.dtype = dtype
        self.shape: Shape = tuple(map(simplified, shape))
        self.fill = fill
        self._name = name

    @property
    def name(self) -> str:
        if self._name is None:
            reads = [(self, self.axes)]
            self._name = emit_map(self.builder, self.shape, reads, self.dtype, copy_element).name
        return self._name

    @property
    def type(self) -> str:
        return tensor_type(self.shape, self.dtype)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def axes(self) -> range:
        return range(self.rank)

    @property
    def kind(self) -> Kind:
        return kind_of(self.dtype)

    def axis(self, dim: int) -> int:
        """`dim` counted from the front. As in PyTorch, a scalar accepts 0 and -1."""
        return dim % max(self.rank, 1)

    def like(self, operand: Operand) -> Value:
        """`operand` as a tensor; a number takes this tensor's type."""
        return operand if isinstance(operand, Value) else full(self.builder, operand, self.dtype)

    def to(self, dtype: torch.dtype) -> Value:
        """Converts the elements, as `Tensor.to`."""
        if dtype == self.dtype:
            return self
        if dtype == torch.bool:
            return self.ne(0)
        if dtype.is_complex:
            real = dtype.to_real()
            imaginary = self.apply("im").to(real) if self.dtype.is_complex else 0
            return self.real.to(real).apply("complex", imaginary)
        if self.kind in ("float", "complex") and not dtype.is_floating_point:
            return _truncated(self.real, dtype)
        return self.real._converted(dtype)

    def _converted(self, dtype: torch.dtype) -> Value:
        value = self
        for op, target in conversion_steps(value.dtype, dtype):
            text = f"{op} {{0}} : {element_type(value.dtype)} to {element_type(target)}"
            value = _pointwise(text, [value], target)
        return Value(self.builder, value.name, dtype, self.shape)

    def bitcast(self, dtype: torch.dtype) -> Value:
        """The same bits as elements of `dtype`."""
        kinds = {self.kind, kind_of(dtype)}
        if dtype.itemsize != self.dtype.itemsize or kinds & {"bool", "complex"}:
            raise UnsupportedError(f"it reads the bits of {self.dtype} as {dtype}")
        text = f"arith.bitcast {{0}} : {element_type(self.dtype)} to {element_type(dtype)}"
        return _pointwise(text, [self], dtype)

    @property
    def real(self) -> Value:
        return self.apply("re") if self.dtype.is_complex else self

    def conj(self) -> Value:
        return self.apply("conj") if self.dtype.is_complex else self

    def apply(self, function: str, *others: Operand) -> Value:
        """A function of `scalar_ops`, element by element."""
        operands = [self, *map(self.like, others)]
        require_same_dtype(operands)
        text, dtype = find_scalar_op(function, self.dtype, len(operands))
        return _pointwise(text, operands, dtype)

    def eq(self, other: Operand) -> Value:
        return self.apply("eq", other)

    def ne(self, other: Operand) -> Value:
        return self.apply("ne", other)

    def __lt__(self, other: Operand) -> Value:
        return self.apply("lt", other)

    def __le__(self, other: Operand) -> Value:
        return self.apply("le", other)

    def __gt__(self, other: Operand) -> Value:
        return self.apply("gt", other)

    def __ge__(self, other: Operand) -> Value:
        return self.apply("ge", other)

    def __add__(self, other: Operand) -> Value:
        return self.apply("add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.apply("sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self.apply("mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.apply("div", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Operand) -> Value:
        return self.like(other) - self

    def __rtruediv__(self, other: Operand) -> Value:
        return self.like(other) / self

    def __and__(self, other: Operand) -> Value:
        return self.apply("and", other)

    def __or__(self, other: Operand) -> Value:
        return self.apply("or", other)

    def __xor__(self, other: Operand) -> Value:
        return self.apply("xor", other)

    def __neg__(self) -> Value:
        return self.apply("neg") if self.kind in ("float", "complex") else 0 - self

    def __invert__(self) -> Value:
        return self ^ (255 if self.kind == "unsigned" else -1)

    def __abs__(self) -> Value:
        return self if self.kind == "unsigned" else self.apply("abs")


Operand = Value | Number
Read = tuple[Value, Access]
#: Gets a block and an element of each read, and returns the result's element.
Body = Callable[[Block, list[str]], str]


def full(builder: Builder, number: Number, dtype: torch.dtype, shape: Shape = ()) -> Value:
    return Value(builder, None, dtype, shape, converted(number, dtype))


def _truncated(x: Value, dtype: torch.dtype) -> Value:
    """Floats as integers. Where one does not fit, eager gives what its device's instruction does.

    The compiler's conversion saturates and takes NaN to 0, as AArch64's does. Eager reaches the
    short integers by wrapping one of 32 bits, or of 64 for `uint8`.
    """
    x = x.to(widened(x.dtype))
    through = torch.int64 if dtype in (torch.int64, torch.uint8) else torch.int32
    whole, lowest = x._converted(through), torch.iinfo(through).min
    if x.builder.device_type == "cuda":
        if 8 in (x.dtype.itemsize, through.itemsize):
            whole = where(x.eq(x), whole, lowest)
    elif platform.machine() == "x86_64":
        whole = where(x < -float(lowest), whole, lowest)
    return whole.to(dtype)


def require_same_dtype(values: Sequence[Value]) -> None:
    if any(value.dtype != values[0].dtype for value in values):
        raise UnsupportedError("its operands have different dtypes")


def pinned(x: Value) -> Value:
    """Tells the compiler that the last bits of `x` decide something outside its function."""
    if x.fill is not None or x.kind not in ("float", "complex"):
        return x
    return emit_map(x.builder, x.shape, [(x, x.axes)], x.dtype, copy_element, "unmat.map pinned")


def copy_element(_: Block, elements: list[str]) -> str:
    return elements[0]


def emit_map(
    builder: Builder,
    shape: Sequence[Size],
    reads: Sequence[Read],
    dtype: torch.dtype,
    body: Body,
    op: str = "unmat.map",
) -> Value:
    """An `unmat.map` with one loop index for each axis of its result."""
    block = builder.new_block()
    elements, arguments, inputs = [], [], []
    for value, access in reads:
        if value.fill is not None:
            elements.append(block.emit(constant_op(value.fill, value.dtype)))
            continue
        elements.append(block.new_name())
        arguments.append(Named(elements[-1], element_type(value.dtype)))
        inputs.append((Named(value.name, value.type), access))
    block.add(f"unmat.yield {body(block, elements)} : {element_type(dtype)}")

    shape = tuple(map(simplified, shape))
    extents, result = list(map(builder.extent, shape)), tensor_type(shape, dtype)
    name = builder.emit_map(op, extents, inputs, result, arguments, block.lines)
    return Value(builder, name, dtype, shape)


def broadcast_shape(values: Sequence[Value]) -> Shape:
    """The shape that `values` broadcast to."""
    hints = values[0].builder.hints
    shape: list[Size] = [1] * max(value.rank for value in values)
    for value in values:
        for axis, size in enumerate(value.shape, len(shape) - value.rank):
            if size != 1 and hints.of(shape[axis]) == 1:
                shape[axis] = size
    return tuple(shape)


def stretched(value: Value, shape: Sequence[Size]) -> Read:
    """Reads `value` as if it were broadcast to `shape`."""
    hints = value.builder.hints
    access: list[int | None] = []
    for axis, size in enumerate(value.shape, len(shape) - value.rank):
        if axis >= 0 and size == shape[axis]:
            access.append(axis)
        elif axis >= 0 and size != 1 and hints.of(size) == hints.of(shape[axis]):
            # Tracing put a guard on their equality.
            access.append(axis)
        elif hints.of(size) == 1:
            access.append(None)
        else:
            raise UnsupportedError(f"shape {value.shape} does not broadcast to {shape}")
    return value, access


def _pointwise(op: str, operands: Sequence[Value], dtype: torch.dtype) -> Value:
    """`op` has `{0}`, `{1}` and so on in place of its operands."""
    shape = broadcast_shape(operands)
    reads = [stretched(operand, shape) for operand in operands]
    return emit_map(
        operands[0].builder, shape, reads, dtype, lambda block, of: block.emit(op.format(*of))
    )


def where(condition: Value, chosen: Operand, other: Operand) -> Value:
    """`torch.where`. At least one of the choices is a tensor."""
    model = chosen if isinstance(chosen, Value) else other
    assert isinstance(model, Value)
    choices = [model.like(chosen), model.like(other)]
    require_same_dtype(choices)
    if condition.dtype != torch.bool:
        raise UnsupportedError("its mask is not boolean")
    op = f"arith.select {{0}}, {{1}}, {{2}} : {element_type(model.dtype)}"
    return _pointwise(op, [condition, *choices], model.dtype)
