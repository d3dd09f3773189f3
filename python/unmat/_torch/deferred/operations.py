"""What an op outside any graph does with a deferred tensor, or with one that it would make large.

| The op | What happens |
|---|---|
| asks for a size, a type or the like | The tensor answers. |
| gives a view, or another large value | The result is deferred too. |
| overwrites the tensor | The tensor and its views get a longer recipe. |
| gives small results, and streams | It is compiled with the recipe, and runs at once. |
| does anything else | The tensor is built. |
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from ..._errors import BudgetError, FallbackWarning
from ..options import Options
from ..partition.saved_copies import snapshot
from ..rewrites.nonzero_writes import counted_nonzero
from ..runtime.fallback import is_fault
from ..runtime.warning import warn
from . import tensor as tensors
from .advice import Advice, advise
from .calls import Call, Layout, name_of
from .contexts import can_defer
from .effects import Effect, effect_of, is_ordinary
from .recipes import Compute, Overwrite, Recipe, Step, count_compilations
from .sites import Site
from .tensor import Deferred, View, alias_of, is_deferred
from .values import MIN_ELEMENTS, STORABLE_BYTES, Flat, Value, note_read

#: The most steps that one graph adds to a recipe, and the length at which it gets no more.
MAX_STEPS = 64
#: A value that fits in memory is built sooner than compile this many recipes for it or for the
#: values that it grew from, as a loop would that updates it or takes it row by row.
_MAX_COMPILED = 8
#: So it is once ops have taken this many views of it that are `_TINY` times smaller, or if one op
#: reads more than `_MAX_COMPILED` of its views. A data loader does both.
_MAX_TINY_VIEWS = 32
_TINY = 64
#: What comes of a deferred value stays deferred, although it is this many times under the least.
_PART = 8
#: The most views that one op may give.
MAX_VIEWS = 64

_QUESTIONS = set(
    "size stride dim ndimension numel nelement element_size len get_device storage_offset hash dir "
    "is_contiguous is_floating_point is_complex is_signed is_conj is_neg is_inference has_names "
    "is_same_size result_type _is_view _is_zerotensor".split()
)
#: The properties that are more than a question.
_VIEW_PROPERTIES = "T mT H mH real imag data".split()
_PROPERTIES = (*_VIEW_PROPERTIES, "grad_fn", "cuda_array_interface")
#: These give no tensor and keep no reference, so a copy serves them as well.
_COPIERS = "item tolist bool int float complex index repr format".split()
_POSITIONS = ("nonzero", "argwhere", "where")


def is_question(function: Any) -> bool:
    """Whether a deferred tensor can answer `function` without its elements."""
    name = name_of(function)
    is_property = getattr(function, "__name__", "") == "__get__"
    return name not in _PROPERTIES if is_property else name in _QUESTIONS


def is_plain(x: Tensor) -> bool:
    return type(x) in (Tensor, torch.nn.Parameter, FakeTensor) and is_ordinary(x)


def has_small_sources(value: Layout, source_bytes: int) -> bool:
    """Whether copies of the sources take clearly less than the value, and its gradient if any."""
    return 2 * source_bytes <= value.bytes * (2 if value.requires_grad else 1)


def is_too_long(value: Value) -> bool:
    """Whether it is better to build `value` than to make its recipe longer."""
    earlier = value.flat.earlier
    generations = sum(1 for each in earlier if each.own_reads)
    is_storable = value.layout.bytes <= STORABLE_BYTES
    return len(earlier) >= MAX_STEPS or (generations >= _MAX_COMPILED and is_storable)


@functools.lru_cache(maxsize=4096)
def _advice_slot(recipe: Recipe, magnitudes: Any, options: Options) -> list[Advice]:
    """Holds the advice for a recipe at about these sizes, once it has been asked for."""
    return []


def _advise(flat: Flat, site: Site) -> Advice | None:
    """None after a fault."""
    layouts = flat.layouts
    magnitudes = tuple((x.dtype, x.device, *(n.bit_length() for n in x.shape)) for x in layouts)
    slot = _advice_slot(flat.recipe, magnitudes, site.options)
    if not slot:
        try:
            slot.append(advise(flat.recipe.run, layouts, site.options))
        except Exception as error:
            if not is_fault(error):
                raise
            message = f"this large value is built, because unmat failed on it: {error!r}"
            warn(site.line, message, FallbackWarning)
    return next(iter(slot), None)


class _Operation:
    """One call. Each method gives `NotImplemented` if the call has to run in eager."""

    def __init__(
        self, call: Call, operands: list[Tensor], site: Site | None, private: Collection[int] | None
    ) -> None:
        self._call, self._operands = call, operands
        self._aliases = [alias_of(x) for x in operands if is_deferred(x)]
        self._site = site or self._aliases[-1].value.site
        self._layouts = [
            alias_of(x).value.layout if is_deferred(x) else Layout.of(x) for x in operands
        ]
        self._private = private or ()
        # Numbers travel as empty or 0-d tensors.
        self._is_decided = private is not None and all(
            is_deferred(x) or id(x) in private or x.numel() <= 1 for x in operands
        )

    def run(self) -> Any:
        effect = effect_of(self._call, tuple(self._layouts))
        if effect is None:
            return NotImplemented
        has_unread = False
        for position, layout in enumerate(self._layouts):
            if position not in effect.read and is_deferred(self._operands[position]):
                has_unread = True
                self._operands[position] = hollow = layout.hollow()
                self._layouts[position] = Layout.of(hollow)
        self._aliases = [alias_of(x) for x in self._operands if is_deferred(x)]
        if effect.written and self._aliases:
            return self._overwrite(effect)
        if effect.written:
            return NotImplemented
        viewed = {result.viewed for result in effect.results}
        if any(i is not None and is_deferred(self._operands[i]) for i in viewed):
            return self._view(effect) if len(viewed) == 1 else NotImplemented
        if self._is_decided or (len(effect.results) == 1 and viewed == {None}):
            values = [
                self._defer(Compute(self._call, item), self._operands, result.layout, effect)
                for item, result in enumerate(effect.results)
            ]
            if all(values):
                return effect.pack([tensors.defer(value) for value in values if value])
        if self._aliases:
            return self._read(effect) if viewed == {None} else NotImplemented
        return self._call.run(self._operands) if has_unread else NotImplemented

    def _copy(self, x: Value | Tensor) -> Value | Tensor:
        if isinstance(x, Value) or id(x) in self._private:
            return x
        with self._call.state.applied():
            return snapshot(x)

    def _defer(
        self, step: Step, operands: Sequence[Value | Tensor], layout: Layout, effect: Effect
    ) -> Value | None:
        least = MIN_ELEMENTS // _PART if self._aliases else MIN_ELEMENTS
        if not self._is_decided and layout.elements < least:
            return None
        operands = [alias_of(x).value if is_deferred(x) else x for x in operands]
        if not self._is_decided:
            if len(self._aliases) > MAX_VIEWS or any(is_too_long(x.value) for x in self._aliases):
                return None
            flat = Flat.of(step, operands)
            copied = sum(Layout.of(x).bytes for x in operands if isinstance(x, Tensor))
            advice = has_small_sources(layout, copied) and _advise(flat, self._site)
            if not advice or not advice.is_large or 2 * advice.built_elements > layout.elements:
                return None
        value = Value(step, list(map(self._copy, operands)), layout, self._site)
        if effect.may_refuse and not self._is_decided:
            _count(value)
        if not self._aliases and not self._is_decided:
            self._site.note_deferred(layout)
        return value

    def _others(self, position: int) -> list[Tensor]:
        return [*self._operands[:position], *self._operands[position + 1 :]]

    def _view(self, effect: Effect) -> Any:
        position = effect.results[0].viewed
        assert position is not None
        if len(self._aliases) > 1 or len(effect.results) > MAX_VIEWS:
            return NotImplemented
        viewed = self._operands[position]
        memory = alias_of(viewed).memory
        whole = memory.value.layout
        if not self._is_decided and _TINY * self._layouts[position].elements > whole.elements:
            memory.tiny_views += sum(
                _TINY * x.layout.elements <= whole.elements for x in effect.results
            )
        if memory.tiny_views > _MAX_TINY_VIEWS and whole.bytes <= STORABLE_BYTES:
            return NotImplemented
        if len(alias_of(viewed).views) >= MAX_STEPS:
            return NotImplemented
        others = tuple(map(self._copy, self._others(position)))
        return effect.pack(
            [
                viewed
                if result.is_operand
                else tensors.view_of(
                    viewed, View(Compute(self._call, item), position, others, result.offset)
                )
                for item, result in enumerate(effect.results)
            ]
        )

    def _overwrite(self, effect: Effect) -> Any:
        position, *more = effect.written
        target = self._operands[position]
        if more or not is_deferred(target) or not all(r.is_operand for r in effect.results):
            return NotImplemented
        alias, has_gradients = alias_of(target), self._call.state.has_gradients
        whole = alias.memory.value
        # A write that autograd does not record has no form without memory.
        if whole.layout.requires_grad and not (has_gradients and target.requires_grad):
            return NotImplemented
        gains_gradient = has_gradients and any(x.requires_grad for x in self._layouts)
        if gains_gradient and any(view.detaches for view in alias.views):
            return NotImplemented
        path = [(view.step, view.position, len(view.others)) for view in alias.views]
        path.append((Compute(self._call, 0), position, len(self._operands) - 1))
        operands = [
            whole,
            *(x for view in alias.views for x in view.others),
            *self._others(position),
        ]
        is_float = whole.layout.dtype.is_floating_point or whole.layout.dtype.is_complex
        layout = whole.layout._replace(requires_grad=gains_gradient and is_float)
        value = self._defer(Overwrite(tuple(path)), operands, layout, effect)
        if value is None:
            return NotImplemented
        tensors.overwrite(alias.memory, value)
        return effect.pack([target] * len(effect.results))

    def _read(self, effect: Effect) -> Any:
        memory = max(
            (alias.memory for alias in self._aliases), key=lambda m: m.value.layout.elements
        )
        large = memory.value.layout
        is_too_many = max(memory.compiled, len(self._aliases)) > _MAX_COMPILED
        if is_too_many and large.bytes <= STORABLE_BYTES:
            return NotImplemented
        dense = [
            x for x, t in zip(self._layouts, self._operands, strict=True) if not is_deferred(t)
        ]
        dense += [result.layout for result in effect.results]
        if any(2 * layout.elements > large.elements for layout in dense):
            return NotImplemented
        operands = [alias_of(x).value if is_deferred(x) else x for x in self._operands]
        flat = Flat.of(Compute(self._call, None), operands)
        advice = _advise(flat, self._site)
        if advice is None or 2 * advice.built_elements > large.elements:
            return NotImplemented
        compiled_before = count_compilations()
        try:
            results = flat.run(self._site, any(r.layout.requires_grad for r in effect.results))
        except BudgetError:  # Building a result is within any budget.
            return NotImplemented
        memory.compiled += count_compilations() - compiled_before
        note_read([alias.value for alias in self._aliases])
        return effect.pack(results)


def _count(value: Value) -> int:
    """How many elements are not zero. It also raises whatever computing `value` would."""
    parsed = Call.parse(torch.count_nonzero, [value.layout.hollow()], {})
    assert parsed is not None
    return int(Flat.of(Compute(parsed[0], None), [value]).run(value.site, has_gradients=False)[0])


def _find_positions(mask: Deferred, as_tuple: bool) -> Any:
    """`nonzero`, whose result is deferred if it is large. Only its length is needed at once."""
    value = alias_of(mask).value
    observer = value.site.options.observer
    is_unknown = observer is not None and not observer.has_data
    count = observer.count_selected(value.layout) if is_unknown else _count(value)
    rank = mask.dim()
    if count * rank < MIN_ELEMENTS:
        if mask.dtype != torch.bool:
            return NotImplemented
        value.site.permit_building(value.layout, "nonzero")
        return value.compute().nonzero(as_tuple=as_tuple)
    positions = apply(counted_nonzero, (mask, count), {}, private=())
    return positions.unbind(1) if as_tuple else positions


def apply(
    function: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    site: Site | None = None,
    private: Collection[int] | None = None,
) -> Any:
    """`function(*args, **kwargs)`, with a large result deferred.

    A new value belongs to `site`, or else to that of an operand. With `private`, the compiler has
    already decided to defer it, and the tensors with those `id`s need no copies.
    """
    parsed = Call.parse(function, args, kwargs) if can_defer() else None
    with tensors.lock:
        operands = parsed[1] if parsed else []
        is_wanted = site is not None or any(map(is_deferred, operands))
        if parsed and is_wanted and all(is_deferred(x) or is_plain(x) for x in operands):
            result = _Operation(*parsed, site, private).run()
            if result is not NotImplemented:
                return result
    leaves, structure = tree_flatten((args, kwargs))
    if any(type(x) is Deferred for x in leaves):
        built = tensors.build(leaves, name_of(function))
        if any(x is not y for x, y in zip(built, leaves, strict=True)):
            args, kwargs = tree_unflatten(built, structure)
    return function(*args, **kwargs)


def _is_traced(x: Any) -> bool:
    return type(x) is Deferred and x._unmat_traced is not None


def intercept(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The `__torch_function__` of a deferred tensor."""
    name, kind = name_of(function), getattr(function, "__name__", "")
    first: Any = next(iter(args), None)
    if name == "is_contiguous" and type(first) is Deferred:
        return function(first._unmat_meta, *args[1:], **kwargs)
    # Dynamo prints the operands of an op that it cannot trace. If PyTorch's printing fails, it
    # leaves a guard behind that later resets the thread's dispatch keys.
    if name == "repr" and _is_traced(first):
        return repr(first._unmat_plain)
    # Dynamo takes such views of the real tensor too, to see what kind of attribute they are.
    is_view = name in _VIEW_PROPERTIES and is_deferred(first)
    is_dynamos = tensors.tracing.takes_recipes and not is_view
    if is_question(function) or is_dynamos or any(map(_is_traced, tree_leaves((args, kwargs)))):
        with torch._C.DisableTorchFunctionSubclass():
            return function(*args, **kwargs)
    if name == "grad_fn" and is_deferred(first):
        alias_of(first).value.exposure.has_lent_node = not alias_of(first).views
    if is_deferred(first) and can_defer():
        alias = alias_of(first)
        is_copier = name in _COPIERS and (kind != name or name in ("item", "tolist"))
        if is_copier and 2 * alias.value.layout.elements < alias.memory.value.layout.elements:
            return function(first.clone(), *args[1:], **kwargs)
        if name in _POSITIONS and len(args) == 1 and kwargs.keys() <= {"as_tuple"} and first.dim():
            positions = _find_positions(first, kwargs.get("as_tuple", name == "where"))
            if positions is not NotImplemented:
                return positions
    return apply(function, args, kwargs)
