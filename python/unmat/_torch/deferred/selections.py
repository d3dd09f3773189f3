"""The ops on a deferred tensor whose results have a size that depends on its data.

| The op | What happens |
|---|---|
| `nonzero`, `argwhere`, `where` | One sweep counts, and a second finds them if they are few. |
| `x[mask]`, `masked_select` | A gather at those positions, or at those of an index map. |
| `bincount` | One sweep finds the length, and a second counts. Or it runs as `unique` does. |
| `unique` | The host's kernel takes a slab at a time, and the results are merged. |

Each function gives `NotImplemented` if the op has to run on the built tensor.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F  # noqa: N812
from torch import Tensor

from ..partition.saved_copies import snapshot
from ..rewrites.nonzero_writes import counted_nonzero
from .calls import Call, Layout
from .index_maps import IndexMap, count_edges, count_values, list_columns, list_edges
from .operations import apply, has_small_sources, is_plain, read_now
from .sites import Site
from .tensor import alias_of, is_deferred
from .values import MIN_ELEMENTS

#: A run of a mask is long if it has this many elements.
_LONG_RUN = 64
#: The lengths of a row whose selected elements a top-k may find, and the slots that it may have.
_LONG_ROW = range(1 << 13, 1 << 31)
_LEAST_SLOTS, _MOST_SLOTS = 16, 128
#: Up to this many bins, each task of a scatter can have a copy of them all.
_MOST_BINS = 1 << 16


def _site_of(*tensors: Tensor) -> Site:
    return next(alias_of(x).value.site for x in tensors if is_deferred(x))


def _has_data(site: Site) -> bool:
    return site.options.observer is None or bool(site.options.observer.has_data)


def _read(function: Callable[..., Tensor], x: Tensor) -> Tensor:
    """`function(x)` with no gradient, whether or not `x` is deferred."""
    result: Tensor = read_now(function, (x,), {})[0] if is_deferred(x) else function(x)
    return result


class _Selection:
    """Counts the elements that a mask selects, and finds them on demand.

    A few in each long row are found by a top-k, for which the compiler can skip what it skips for
    the count. Otherwise the host's `nonzero` takes the mask a slab at a time.
    """

    def __init__(self, mask: Tensor, site: Site) -> None:
        self._mask = mask
        #: The slots of such a top-k, or 0.
        self._slots = 0
        if not _has_data(site):
            self.count = int(site.options.observer.count_selected(Layout.of(mask)))
        elif is_deferred(mask) and mask.is_cpu and mask.dim() > 1 and mask.shape[-1] in _LONG_ROW:
            (counts,) = read_now(torch.count_nonzero, (mask,), {"dim": -1})
            self.count = int(counts.sum())
            # Counts that differ a little share their code.
            slots = max(1 << int(counts.max()).bit_length(), _LEAST_SLOTS)
            # The slots must not take much more memory than the positions do.
            fits = slots * counts.numel() <= _LEAST_SLOTS * (counts.numel() + self.count)
            if fits and site.options.budget is None and slots <= _MOST_SLOTS:
                self._slots = slots
        else:
            self.count = int(_read(torch.count_nonzero, mask))

    def find(self) -> Tensor:
        if self._slots:
            (columns,) = read_now(list_columns, (self._mask, self._slots), {})
            is_found = columns < self._mask.shape[-1]
            # A full row may have lost some, if the two sweeps rounded differently.
            if not is_found[..., -1].any():
                positions = is_found.nonzero()
                positions[:, -1] = columns[positions.unbind(1)]
                return positions
        return _read(torch.nonzero, self._mask)


def _positions(mask: Tensor) -> Tensor:
    """They stay deferred if they would take more memory than a mask of one bit for each element."""
    selection = _Selection(mask, _site_of(mask))
    words = selection.count * mask.dim()
    if words < MIN_ELEMENTS or 64 * words < mask.numel():
        return selection.find()
    positions: Tensor = apply(counted_nonzero, (mask, selection.count), {}, private=())
    return positions


def _nonzero(mask: Tensor, *, as_tuple: bool = False) -> Any:
    if not is_deferred(mask) or not mask.dim():
        return NotImplemented
    positions = _positions(mask)
    return positions.unbind(1) if as_tuple else positions


def _is_mask(index: Any) -> bool:
    return isinstance(index, Tensor) and index.dtype == torch.bool and index.dim() > 0


def _by_index_map(x: Tensor, mask: Tensor, count: int, site: Site) -> Any:
    """A deferred `x[mask]`."""
    elements = count * math.prod(x.shape[mask.dim() :])
    result = Layout((elements,), (1,), x.dtype, x.device, x.requires_grad)
    if elements < MIN_ELEMENTS or not _has_data(site):
        return NotImplemented
    if not is_deferred(x) and not has_small_sources(result, Layout.of(x).bytes):
        return NotImplemented
    if _LONG_RUN * int(_read(count_edges, mask)) > 2 * count:
        return NotImplemented
    function, arguments = IndexMap.of(_read(list_edges, mask), mask.shape)
    operands = (x if is_deferred(x) else snapshot(x), *arguments)
    return apply(function, operands, {}, site, private=set(map(id, operands)))


def _select(x: Tensor, index: Any) -> Any:
    """`x[index]`, if that has one mask, and otherwise only slices."""
    parts = list(index) if isinstance(index, tuple) else [index]
    masks = [place for place, part in enumerate(parts) if _is_mask(part)]
    others = [part for part in parts if not _is_mask(part)]
    if len(masks) != 1 or not all(part is ... or isinstance(part, slice) for part in others):
        return NotImplemented
    (place,) = masks
    mask, is_after_ellipsis = parts[place], any(part is ... for part in parts[:place])
    axis = x.dim() - mask.dim() - len(parts[place + 1 :]) if is_after_ellipsis else place
    # Eager says what is wrong with any other index.
    if axis < 0 or x.shape[axis : axis + mask.dim()] != mask.shape:
        return NotImplemented
    site = _site_of(x, mask)
    selection = _Selection(mask, site)
    count = selection.count
    is_alone = axis == 0 and all(part is ... or part == slice(None) for part in others)
    if is_alone and mask.device == x.device:
        mapped = _by_index_map(x, mask, count, site)
        if mapped is not NotImplemented:
            return mapped
    # With many elements, their positions would take far more memory than they do.
    needs_gradient = x.requires_grad and torch.is_grad_enabled()
    if is_alone and is_deferred(mask) and count >= MIN_ELEMENTS and not needs_gradient:
        return read_now(Tensor.__getitem__, (x, mask), {})[0]
    columns = selection.find().unbind(1)
    return x[(*parts[:place], *columns, *parts[place + 1 :])]


def _masked_select(input: Tensor, mask: Tensor) -> Any:
    if mask.dtype != torch.bool or mask.device != input.device:
        return NotImplemented
    shape = torch.broadcast_shapes(input.shape, mask.shape)
    return _select(*(x if x.shape == shape else x.expand(shape) for x in (input, mask)))


def _merged(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    parsed = Call.parse(function, args, kwargs)
    if parsed is None or any(x.requires_grad for x in parsed[1]):
        return NotImplemented
    results = read_now(function, args, kwargs)
    return results[0] if len(results) == 1 else tuple(results)


def _bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Any:
    """Without weights, a compiled scatter beats the host's kernel, which has one thread."""
    is_plain_count = weights is None and type(minlength) is int and minlength >= 0
    if not is_plain_count or input.dtype != torch.int64 or input.dim() != 1:
        return NotImplemented
    if not _has_data(_site_of(input)):
        return NotImplemented
    least, most = map(int, read_now(torch.aminmax, (input,), {}))
    if least < 0 or most >= _MOST_BINS:
        return NotImplemented
    # Lengths that differ a little share their code.
    (counts,) = read_now(count_values, (input, 1 << most.bit_length()), {})
    return F.pad(counts[: most + 1], (0, max(minlength - most - 1, 0)))


def select(function: Any, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """`function(*args, **kwargs)`, if it is one of these ops. Some operand is deferred."""
    given = [x for x in (*args, *kwargs.values()) if isinstance(x, Tensor)]
    if "out" in kwargs or not all(is_deferred(x) or is_plain(x) for x in given):
        return NotImplemented
    if name in ("nonzero", "argwhere", "where") and len(args) == len(given) == 1:
        is_known = kwargs.keys() <= ({"as_tuple"} if name == "nonzero" else set())
        return (
            _nonzero(args[0], **({"as_tuple": name == "where"} | dict(kwargs)))
            if is_known
            else NotImplemented
        )
    if name == "getitem" and len(args) == 2:
        return _select(*args)
    if name == "masked_select" and len(given) == len(args) + len(kwargs) == 2:
        return _masked_select(*args, **kwargs)
    if name == "bincount" and (counts := _bincount(*args, **kwargs)) is not NotImplemented:
        return counts
    needs_whole = kwargs.get("return_inverse") or kwargs.get("dim") is not None
    if name == "bincount" or (name == "unique" and len(args) == 1 and not needs_whole):
        return _merged(function, args, kwargs)
    return NotImplemented
