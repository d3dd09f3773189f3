"""Has Dynamo use `numpy_translations` in the frames that it traces for unmat."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch._numpy as tnp
from torch import fx
from torch._dynamo import exc, trace_rules, utils
from torch._dynamo.output_graph import OutputGraph
from torch._dynamo.utils import numpy_to_tensor_wrapper, proxy_args_kwargs
from torch._dynamo.variables import ConstantVariable, NumpyNdarrayVariable, NumpyVariable, builtin
from torch._dynamo.variables.builder import VariableBuilder
from torch._dynamo.variables.ctx_manager import NullContextVariable

from ..runtime.warning import warn
from .data_dependent.rewriting import example
from .numpy_reversals import find_lost_view, noting_writes
from .numpy_translations import FUNCTIONS, METHODS, OPERATORS, at, leave_to_numpy, outer, reduce

_OPS_ON_UINT64 = "wrapped_astype", "wrapped__divide", "wrapped__get_item"
_UINT64_WARNING = (
    "NumPy runs this code, because PyTorch cannot compute in uint64."
    " To change that, give a sum of unsigned integers dtype=np.int64"
)
_REVERSAL_WARNING = (
    "NumPy runs this function, because a reversed array must share its memory with the original,"
    " and PyTorch has no such view. If a copy will do, call copy() on it"
)


def _record(translator: Any, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    operands = proxy_args_kwargs(args, kwargs)
    call = translator.output.create_proxy(
        "call_function", numpy_to_tensor_wrapper(function), *operands
    )
    return NumpyNdarrayVariable.create(translator, call)


def _ignores(setting: Any) -> bool:
    return bool(setting.is_python_constant() and setting.as_python_constant() == "ignore")


def _translate_functions(is_wanted: Callable[[], bool]) -> None:
    is_stock, stock = trace_rules.is_numpy, NumpyVariable.call_function

    def is_own(function: Any) -> bool:
        return (id(function) in FUNCTIONS or function is np.errstate) and is_wanted()

    @functools.wraps(stock)
    def call_function(variable: Any, tx: Any, args: Any, kwargs: Any) -> Any:
        if not is_own(variable.value):
            return stock(variable, tx, args, kwargs)
        if variable.value is not np.errstate:
            return _record(tx, FUNCTIONS[id(variable.value)], args, kwargs)
        # PyTorch's ops ignore floating-point errors already.
        if not args and all(map(_ignores, kwargs.values())):
            return NullContextVariable()
        return _record(tx, leave_to_numpy, [], {})

    trace_rules.is_numpy = lambda value: is_stock(value) or is_own(value)
    NumpyVariable.call_function = call_function


def _translate_ufunc_methods(is_wanted: Callable[[], bool]) -> None:
    stock = NumpyVariable.call_method

    @functools.wraps(stock)
    def call_method(variable: Any, tx: Any, name: str, args: Any, kwargs: Any) -> Any:
        ufunc = variable.value
        if is_wanted() and isinstance(ufunc, np.ufunc) and hasattr(tnp, ufunc.__name__):
            operands = [ConstantVariable.create(ufunc.__name__), *args]
            if name == "outer" and (ufunc.nin, ufunc.nout, ufunc.signature) == (2, 1, None):
                return _record(tx, outer, operands, kwargs)
            if name == "reduce" and kwargs.keys() <= {"axis", "keepdims"}:
                return _record(tx, reduce, operands, kwargs)
            if name == "at" and ufunc in (np.add, np.subtract):
                _record(tx, at, operands, kwargs)
                return ConstantVariable.create(None)
        return stock(variable, tx, name, args, kwargs)

    NumpyVariable.call_method = call_method


def _translate_array_methods(is_wanted: Callable[[], bool]) -> None:
    stock, stock_operator = NumpyNdarrayVariable.call_method, builtin.numpy_operator_wrapper

    @functools.wraps(stock)
    def call_method(variable: Any, tx: Any, name: str, args: Any, kwargs: Any) -> Any:
        if is_wanted() and name in METHODS:
            return _record(tx, METHODS[name], [variable, *args], kwargs)
        if is_wanted() and not name.startswith("_") and not hasattr(tnp.ndarray, name):
            return _record(tx, leave_to_numpy, [], {})
        return stock(variable, tx, name, args, kwargs)

    def wrap_operator(operator: Callable[..., Any]) -> Any:
        return stock_operator(OPERATORS.get(operator, operator) if is_wanted() else operator)

    NumpyNdarrayVariable.call_method, builtin.numpy_operator_wrapper = call_method, wrap_operator


def _computes_in_uint64(node: fx.Node) -> bool:
    """PyTorch can convert and index that type, but it lacks most other ops on it."""
    wrappers = numpy_to_tensor_wrapper, utils.numpy_method_wrapper, utils.numpy_operator_wrapper
    if not isinstance(node.target, wrappers):
        return False
    dtypes = [getattr(example(operand), "dtype", None) for operand in node.all_input_nodes]
    return torch.uint64 in dtypes and node.target.__name__ not in _OPS_ON_UINT64


def _check_ops(is_wanted: Callable[[], bool]) -> None:
    stock = utils.run_node

    @functools.wraps(stock)
    def run_node(tracer: Any, node: fx.Node, *rest: Any) -> Any:
        if not is_wanted():
            return stock(tracer, node, *rest)
        if _computes_in_uint64(node):
            warn(node, _UINT64_WARNING)
            node.target = leave_to_numpy
        return noting_writes(node, lambda: stock(tracer, node, *rest))

    utils.run_node = run_node


def _check_inputs(is_wanted: Callable[[], bool]) -> None:
    """Dynamo would crash in its guards, since PyTorch makes no tensor of a uint64 scalar."""
    stock = VariableBuilder._wrap

    @functools.wraps(stock)
    def wrap(builder: Any, value: Any) -> Any:
        if type(value) is np.uint64 and is_wanted():
            warn((builder.tx.f_code.co_filename, builder.tx.lineno), _UINT64_WARNING)
            raise exc.SkipFrame("it reads a uint64 scalar")
        return stock(builder, value)

    VariableBuilder._wrap = wrap


def _check_graphs(is_wanted: Callable[[], bool]) -> None:
    stock = OutputGraph.call_user_compiler

    @functools.wraps(stock)
    def call_user_compiler(output: Any, module: fx.GraphModule, *args: Any, **kwargs: Any) -> Any:
        if is_wanted() and (reversal := find_lost_view(module.graph)):
            warn(reversal, _REVERSAL_WARNING)
            raise exc.SkipFrame("it needs a view with a negative stride")
        return stock(output, module, *args, **kwargs)

    OutputGraph.call_user_compiler = call_user_compiler


def translate_more_of_numpy(is_tracing_for_unmat: Callable[[], bool]) -> None:
    """From now on, applies to each frame that Dynamo traces for unmat, and to no other."""

    def is_wanted() -> bool:
        return is_tracing_for_unmat() and torch._dynamo.config.trace_numpy

    _translate_functions(is_wanted)
    _translate_ufunc_methods(is_wanted)
    _translate_array_methods(is_wanted)
    _check_ops(is_wanted)
    _check_inputs(is_wanted)
    _check_graphs(is_wanted)
