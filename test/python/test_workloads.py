"""The manual's examples, and a quick share of the field cases and the stress checks."""

import runpy
from pathlib import Path

import check
import field
import pytest
import stress
import torch
from compiled import fresh_compiler  # noqa: F401
from recording import recorded_plans
from unmat._torch import options

#: Sizes at which the intermediate is just large enough to be streamed.
FIELD_SIZES = {
    "knn_search": 301,
    "matern_noisy_matvec": 301,
    "kron_matvec": 37,
    "clip_loss": 601,
    "cosine_matrix": 37,
    "grouped_causal_attention": 301,
    "log_matmul": 43,
    "chamfer_loss": 203,
    "ewald_reciprocal_energy": 203,
}
CHECKS = """
    max_gradient max_gradient_ties parentheses_give_the_same_bits in_place_on_inputs
    aliases_as_in_eager output_strides backward_twice forked_loader_worker
"""


@pytest.mark.parametrize("name", FIELD_SIZES)
def test_field_case(name):
    with recorded_plans() as plans:
        check.check_values(field.CASES[name], FIELD_SIZES[name], "unmat")
    assert plans and all(plan.regions for plan in plans)


@pytest.mark.parametrize("name", CHECKS.split())
def test_stress_check(name):
    stress.CHECKS[name][2]()


@pytest.mark.parametrize("name", ["in_place_on_inputs", "aliases_as_in_eager"])
def test_stress_check_with_every_op_taken(name):
    options.take_everything = True
    stress.CHECKS[name][2]()


@pytest.mark.parametrize("name", ["kmeans", "gaussian_process", "sinkhorn", "language_model_loss"])
def test_example(name):
    main = runpy.run_path(str(Path(__file__).parents[2] / f"docs/examples/{name}.py"))["main"]
    with recorded_plans() as plans:
        got = main(600)
    assert plans and all(plan.regions for plan in plans)
    assert float(got) == pytest.approx(float(main(600, "eager")), rel=5e-3)


def test_the_readme_s_example():
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    code, scope = readme.partition("```python")[2].partition("```")[0], {}
    with recorded_plans() as plans:
        exec(code.replace("1024**2", "600").replace("256**2", "700"), scope)
    a, b, c = (scope[name] for name in "abc")
    assert [len(plan.regions) for plan in plans] == [1, 1]
    torch.testing.assert_close(a.grad, ((a @ b).exp() * c.sum(1)) @ b.T, rtol=1e-5, atol=0)
