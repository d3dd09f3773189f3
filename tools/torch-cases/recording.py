"""Shows a check which plans unmat made."""

import contextlib
from unittest import mock

from unmat._torch import compilation, options


@contextlib.contextmanager
def recorded_plans():
    """The plans that are linked meanwhile: inference, or forward and then backward.

    The ops outside the regions run in eager.
    """
    plans, link = [], compilation.Compilation._link

    def record(self, module, plan, example_inputs):
        plans.append(plan)
        return link(self, module, plan, example_inputs)

    with (
        mock.patch.object(compilation.Compilation, "_link", record),
        mock.patch.object(options, "may_choose_inductor", False),
    ):
        yield plans
