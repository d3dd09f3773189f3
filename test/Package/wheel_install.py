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
        for command in (
            [sys.executable, "-m", "venv", "."],
            ["bin/python", "-m", "pip", "install", wheel],
            ["bin/python", "-c", SCRIPT],
        ):
            subprocess.run(command, cwd=folder, env=environment, check=True)
