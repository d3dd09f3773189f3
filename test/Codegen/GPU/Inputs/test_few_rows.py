"""The kernels of long scans, top-k and scatters use no local memory."""

import re
from pathlib import Path

import pytest
from assembly import ARCHITECTURES, Assembly

PROGRAM = (Path(__file__).parent / "few-rows.mlir").read_text()


@pytest.mark.parametrize("arch", ARCHITECTURES)
@pytest.mark.parametrize("entry", re.findall(r"func\.func @(\w+)", PROGRAM))
def test_program(entry, arch):
    assembly = Assembly(PROGRAM, arch, f"--entry={entry}")
    assert assembly.local_bytes() == 0, assembly.log
