"""Builds and loads FakeCuda.cpp. A build of PyTorch for CUDA has all that it adds."""

import ctypes
import importlib.util
import runpy
import subprocess
import tempfile
from pathlib import Path

from build_tree import CACHE

TORCH = Path(importlib.util.find_spec("torch").origin).parent

if runpy.run_path(str(TORCH / "version.py"))["cuda"] is None:
    # conda-forge keeps the headers in the prefix, where its links to the libraries lead.
    LIBRARIES = (TORCH / "lib/libc10.so").resolve().parent
    with tempfile.TemporaryDirectory() as folder:
        shim = Path(folder) / "libFakeCuda.so"
        flags = ["-std=c++20", "-shared", "-fPIC", f"-isystem{LIBRARIES.parent / 'include'}"]
        flags += [f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-lc10", "-ltorch_cpu", "-o", shim]
        source = Path(__file__).with_name("FakeCuda.cpp")
        subprocess.run([CACHE["CMAKE_CXX_COMPILER"], source, *flags], check=True)
        ctypes.CDLL(str(shim))
