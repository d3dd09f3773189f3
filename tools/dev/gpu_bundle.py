"""Packs all that tools/gpu-check needs on a machine that has only a GPU and PyTorch."""

import subprocess
import tarfile
import tempfile
from pathlib import Path

from checkout import ROOT, DevError, announce
from testing import ensure_test_python
from wheels import LIBRARY, build_library, list_notices

NAME = "unmat-gpu-check"
MAX_BYTES = 64 << 20
SOURCES = (
    "LICENSE",
    "python/unmat/**/*.py",
    "tools/bench/core.py",
    "tools/gpu-check/*.py",
    "tools/torch-cases/*.py",
)


def pack_bundle(folder: Path) -> Path:
    files = {str(path.relative_to(ROOT)): path for name in SOURCES for path in ROOT.glob(name)}
    files["python/unmat/libunmat.so"] = LIBRARY
    files |= {f"licenses/{name}": path for name, path in list_notices().items()}
    folder.mkdir(exist_ok=True)
    bundle = folder / f"{NAME}.tar.gz"
    with tarfile.open(bundle, "w:gz", compresslevel=6, dereference=True) as archive:
        for name, path in sorted(files.items()):
            archive.add(path, f"{NAME}/{name}")
    if bundle.stat().st_size > MAX_BYTES:
        raise DevError(f"{bundle} is larger than {MAX_BYTES >> 20} MiB")
    return bundle


def run_bundle(bundle: Path, python: Path, arguments: list[str]) -> int:
    """Away from the checkout, so that a file which the bundle lacks is missed."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-xf", bundle, "-C", folder], check=True)
        script = Path(folder, NAME, "tools/gpu-check/main.py")
        return subprocess.call([python, script, f"--output={bundle.parent}/gpu-report", *arguments])


def check_gpu(rehearses: bool, pattern: str) -> int:
    """Builds the bundle, and may rehearse the tasks that match `pattern` on the emulator."""
    build_library()
    bundle = pack_bundle(ROOT / "dist")
    announce(f"{bundle} takes {bundle.stat().st_size >> 20} MiB")
    if rehearses:
        return run_bundle(bundle, ensure_test_python(), ["--emulated", pattern])
    print(f"On the GPU's machine: tar -xf {bundle.name} && python {NAME}/tools/gpu-check/main.py")
    return 0
