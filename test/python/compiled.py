"""Shared by the tests of the torch.compile backend."""

import inspect

import pytest
import torch
from unmat._torch import options


@pytest.fixture(autouse=True)
def fresh_compiler():
    threads = torch.get_num_threads()
    torch.compiler.reset()
    torch.manual_seed(0)
    yield
    options.take_everything = options.emulate_cuda = False
    torch.set_num_threads(threads)


def largest_allocation(call):
    """The bytes of the largest tensor that PyTorch allocates in `call`."""
    with torch.profiler.profile(profile_memory=True) as profile:
        call()
    return max(event.self_cpu_memory_usage for event in profile.events())


def line_of(fn, text):
    """`file:line` of the first line of `fn` that holds `text`."""
    lines, first = inspect.getsourcelines(fn)
    offset = next(n for n, line in enumerate(lines) if text in line)
    return f"{inspect.getsourcefile(fn)}:{first + offset}"
