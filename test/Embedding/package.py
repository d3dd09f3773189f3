# RUN: %pytest -o pythonpath=%S/Inputs %s
"""The CMake package, from a project outside the build tree."""

import json
from pathlib import Path

from build_tree import BUILD, CACHE, ROOT
from commands import EXP_MATMUL, succeed
from example_project import build, check_programs, configure, install


def test_find_package():
    prefix = install()
    for file in prefix.glob("lib*/cmake/unmat/*"):
        assert str(BUILD) not in file.read_text() and f"{ROOT}/include" not in file.read_text()
    # The package finds MLIR itself.
    configure(CMAKE_PREFIX_PATH=prefix)
    build()
    check_programs()
    assert "linalg.generic" in succeed(prefix / "bin/unmat-opt", EXP_MATMUL, "--unmat-to-linalg")
    assert list(prefix.glob("lib*/UnmatPlugin.so")) and list(prefix.glob("lib*/libunmat.so"))
    assert (prefix / "share/doc/unmat/LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()


def test_add_subdirectory_keeps_its_flags_and_tests_to_itself():
    configure(UNMAT_SOURCE_DIR=ROOT, MLIR_DIR=CACHE["MLIR_DIR"], CMAKE_EXPORT_COMPILE_COMMANDS="ON")
    entries = json.loads(Path("build/compile_commands.json").read_text())
    commands = {Path(entry["file"]).name: entry["command"] for entry in entries}
    assert "-Wextra" in commands["Pipelines.cpp"] and "CApiTest.c" not in commands
    for source in ("my-opt.cpp", "my-app.c"):
        assert f"{ROOT}/include" in commands[source]
        assert not {"-Wextra", "-O1", "-Xclang"} & set(commands[source].split())
