# REQUIRES: full
# RUN: %pytest %s
"""The wheel, in a new environment outside the checkout."""

import email
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from commands import EXP_MATMUL

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = f"""
from importlib.metadata import entry_points
import numpy as np
import unmat

a, b, c = (np.random.rand(*shape).astype("f4") for shape in [(300, 5), (5, 400), (400, 2)])
result = unmat.load({EXP_MATMUL.read_text()!r})(a, b, c)
np.testing.assert_allclose(result, np.exp(a.astype("f8") @ b) @ c, rtol=2e-6)
assert "unmat" in entry_points(group="torch_dynamo_backends").names
assert "libLLVM" not in open("/proc/self/maps").read()
"""
JAX_SCRIPT = """
import importlib.util
import warnings
import jax
import jax.numpy as jnp
import numpy as np
import unmat.jax

def total(a, b):
    return jnp.exp(a @ b).sum()

warnings.simplefilter("error", unmat.FallbackWarning)
assert importlib.util.find_spec("torch") is None
a, b = (jnp.asarray(np.random.rand(*shape)) for shape in [(1000, 5), (5, 1200)])
gradient = jax.jit(jax.grad(unmat.jax.jit(total))).lower(a, b).compile()
assert "unmat_region" in gradient.as_text()
np.testing.assert_allclose(gradient(a, b), jax.grad(total)(a, b), rtol=1e-5)
assert "streamed" in str(unmat.explain(total, a, b))
"""


def test_wheel():
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([ROOT / "dev", "wheel"], env=environment, check=True)
    (wheel,) = ROOT.glob("dist/unmat-*-py3-none-manylinux_*.whl")
    with zipfile.ZipFile(wheel) as archive:
        (name,) = [name for name in archive.namelist() if name.endswith(".dist-info/METADATA")]
        metadata = email.message_from_bytes(archive.read(name))
        notices = {
            file: archive.read(name.replace("METADATA", f"licenses/{file}"))
            for file in metadata.get_all("License-File")
        }
    assert notices["LICENSE"] == (ROOT / "LICENSE").read_bytes()
    assert all(any(part in name for name in notices) for part in ("llvm", "mlir", "stdc", "xxhash"))
    assert "Zlib" in metadata["License-Expression"]

    with tempfile.TemporaryDirectory() as folder:
        commands = [
            [sys.executable, "-m", "venv", "."],
            ["bin/python", "-m", "pip", "install", wheel],
            ["bin/python", "-c", SCRIPT],
        ]
        if sys.version_info >= (3, 11):
            commands.append(["bin/python", "-m", "pip", "install", f"{wheel}[jax]"])
            commands.append(["bin/python", "-c", JAX_SCRIPT])
        for command in commands:
            subprocess.run(command, cwd=folder, env=environment, check=True)
