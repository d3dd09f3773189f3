"""The rules of `call_p` for JAX's interpreters that keep tables of their own.

Each interprets the jaxpr and stages what results, so that is planned in turn.
"""

from __future__ import annotations

from typing import Any

from jax._src import checkify
from jax.experimental import jet
from jax.experimental.sparse import transform as sparse
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun

from .options import Options
from .primitives import call_p, shared_p
from .transforms import stage


def _checkify(error: Any, enabled: Any, *values: Any, jaxpr: ClosedJaxpr, options: Options) -> Any:
    return stage(lambda: checkify.checkify_jaxpr(jaxpr, enabled, error, *values), options)


def _jet(primals: Any, series: Any, *, jaxpr: ClosedJaxpr, options: Options) -> Any:
    # A rule takes and gives Taylor coefficients, not derivatives.
    function = jaxpr_as_fun(jaxpr)
    return stage(lambda: jet.jet(function, primals, series, factorial_scaled=False), options)


def _sparsify(buffers: Any, *values: Any, jaxpr: ClosedJaxpr, options: Options) -> Any:
    def arrays() -> Any:
        results = sparse.eval_sparse(jaxpr.jaxpr, jaxpr.consts, values, buffers)
        return sparse.spvalues_to_arrays(buffers, results)

    return sparse.arrays_to_spvalues(buffers, stage(arrays, options))


def register() -> None:
    checkify.error_checks[call_p] = _checkify
    jet.jet_rules[call_p] = _jet
    jet.deflinear(shared_p)
    sparse.sparse_rules_bcoo[call_p] = _sparsify
    sparse.sparse_rules_bcoo[shared_p] = lambda _, value: [value]
