# RUN: %pytest %s
"""Each folder of lib/ includes only those before it. Linking the shared MLIR would hide a slip."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LAYERS = re.findall(r"add_subdirectory\((\w+)\)", (ROOT / "lib/CMakeLists.txt").read_text())


def list_includes(layer):
    files = [*(ROOT / "lib" / layer).rglob("*"), *(ROOT / "include/unmat" / layer).rglob("*")]
    for file in files:
        if file.suffix in (".h", ".cpp", ".td"):
            for name in re.findall(r'^#?include ["<](.+)[">]', file.read_text(), re.MULTILINE):
                if name.startswith(".."):
                    name = f"unmat/{(file.parent / name).resolve().relative_to(ROOT / 'lib')}"
                yield str(file.relative_to(ROOT)), name


def is_allowed(name, layer):
    parts = name.split("/")
    if layer == "Runtime":
        return parts[0] not in ("llvm", "mlir", "unmat") or parts[1] == "Runtime"
    # The compiler shares the headers that describe its code's calls and needs, and nothing else.
    shared = [f"unmat/Runtime/{header}.h" for header in ("Abi", "DeviceAbi", "Features")]
    if name in (*shared, "unmat/PassBase.td"):
        return True
    if parts[0] != "unmat":
        return True
    # The interpreter checks the compiler, so it must share no code with it.
    if layer == "Reference":
        return parts[1] in ("Dialect", "Runtime", "Reference")
    return parts[1] in LAYERS[: LAYERS.index(layer) + 1]


def test_every_folder_is_a_layer():
    assert sorted(LAYERS) == sorted(path.name for path in (ROOT / "lib").iterdir() if path.is_dir())


def test_rule_refuses_a_later_layer():
    assert is_allowed("unmat/Dialect/CoreOps.h", "Planning")
    assert not is_allowed("unmat/Planning/Plan.h", "Dialect")
    assert not is_allowed("llvm/ADT/ArrayRef.h", "Runtime")


@pytest.mark.parametrize("layer", LAYERS)
def test_includes(layer):
    assert [
        (file, name) for file, name in list_includes(layer) if not is_allowed(name, layer)
    ] == []
