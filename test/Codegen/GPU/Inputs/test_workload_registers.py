"""No kernel of a core workload, forward or backward, spills a register or uses local memory."""

import pytest
import workloads
from assembly import ARCHITECTURES, Assembly


@pytest.mark.parametrize(("name", "element"), workloads.CASES)
def test_workload(name, element):
    programs = list(workloads.programs(name, element))
    assert programs
    for program in programs:
        for arch in ARCHITECTURES:
            assembly = Assembly(program, arch)
            assert assembly.local_bytes() == 0, assembly.log
