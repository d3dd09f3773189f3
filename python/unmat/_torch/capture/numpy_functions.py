"""Has Dynamo use `numpy_translations` in the frames that it traces for unmat."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch._numpy as tnp
from torch._dynamo import trace_rules
from torch._dynamo.utils import numpy_to_tensor_wrapper, proxy_args_kwargs
from torch._dynamo.variables import ConstantVariable, NumpyNdarrayVariable, NumpyVariable, builtin
from torch._dynamo.variables.ctx_manager import NullContextVariable

from .numpy_translations import FUNCTIONS, METHODS, OPERATORS, at, leave_to_numpy, outer, reduce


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


def translate_more_of_numpy(is_tracing_for_unmat: Callable[[], bool]) -> None:
    """From now on, applies to each frame that Dynamo traces for unmat, and to no other."""

    def is_wanted() -> bool:
        return is_tracing_for_unmat() and torch._dynamo.config.trace_numpy

    _translate_functions(is_wanted)
    _translate_ufunc_methods(is_wanted)
    _translate_array_methods(is_wanted)
