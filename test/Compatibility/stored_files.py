# RUN: %pytest -o pythonpath=%root/tools/docs %s
"""Files that earlier releases wrote still open. docs/contributing.md says how to add some."""

import re
from pathlib import Path

import pytest
from commands import call, fail, succeed
from tablegen import INCLUDE, read_records

FOLDER = Path(__file__).parent / "Inputs"
STORED = sorted(FOLDER.glob("*.mlirbc"))
PRIVATE_OPS = {"graph", "host", "stream", "strips"}
# In the table of dialects: the number of the section for a version, its length, and its contents.
# Bytecode writes a small number n as 2n + 1.
VERSION_SECTION = rb"\x07\x03(.)"


def print_generic(path):
    return succeed("unmat-opt", path, "--mlir-print-op-generic")


def write_bytecode():
    return call("unmat-opt", FOLDER / "version-1.mlir", "--emit-bytecode").stdout


def find_version(bytecode):
    return re.search(VERSION_SECTION, bytecode, re.DOTALL)


@pytest.mark.parametrize("bytecode", STORED, ids=lambda path: path.stem)
def test_all_forms_read_as_the_same_ops(bytecode):
    expected = print_generic(bytecode.with_suffix(".generic.mlir"))
    assert print_generic(bytecode.with_suffix(".mlir")) == expected
    assert print_generic(bytecode) == expected


def test_files_hold_every_public_op_attribute_and_keyword():
    generic = "".join(map(print_generic, STORED))
    text = "".join(succeed("unmat-opt", path) for path in STORED)
    records = {}
    for source in (INCLUDE / "unmat/Dialect").glob("*Ops.td"):
        records |= read_records(source)
    ops = [record for record in records.values() if "Op" in record["!superclasses"]]
    assert len(ops) > 20
    for op in ops:
        if op["opName"] in PRIVATE_OPS:
            continue
        uses = "\n".join(re.findall(rf'"unmat\.{op["opName"]}"\(.*', generic))
        assert uses, f"no stored file has unmat.{op['opName']}"
        for kind, name in op["arguments"]["args"]:
            if "Attr" in records[kind["def"]]["!superclasses"]:
                assert re.search(rf"[{{ ]{name}\b", uses), f"{op['opName']} never has {name}"
    for op, enum in [("contract", "Unmat_Combiner"), ("reduce", "Unmat_ReduceKind")]:
        for case in records[enum]["enumerants"]:
            keyword = records[case["def"]]["str"]
            assert re.search(rf"unmat\.{op} (unsigned )?{keyword} ", text), keyword


def test_current_version_is_stored():
    version = ord(find_version(write_bytecode())[1]) // 2
    stored = FOLDER / f"version-{version}.mlirbc"
    assert ord(find_version(stored.read_bytes())[1]) // 2 == version


@pytest.mark.parametrize("tool", [["unmat-opt"], ["unmat-compile", "--emit=plan"]])
def test_newer_version_is_refused(tool):
    bytecode = bytearray(write_bytecode())
    bytecode[find_version(bytecode).start(1)] = 2 * 99 + 1
    message = fail(*tool, "-", input=bytes(bytecode))
    assert "has version 99 of the unmat dialect" in message and "use a newer unmat" in message
