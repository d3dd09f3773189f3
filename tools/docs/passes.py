"""Prints docs/reference/passes.md, from the passes' TableGen files and test/Docs/Passes."""

import re
import shutil
import subprocess
import sys
import textwrap
from collections.abc import Iterable

from tablegen import INCLUDE, Record, read_records

ROOT = INCLUDE.parent
EXAMPLES = ROOT / "test/Docs/Passes"

INTRODUCTION = """\
<!-- Generated, after a build, by: python3 tools/docs/passes.py > docs/reference/passes.md -->

# Passes

`unmat-opt` takes each pipeline and pass as a flag, with options as in
`--unmat-stream='cpu=native budget=64MiB'`. Other tools reach them by name: see
[Embedding](../embedding.md). A pass that comes too early fails, and names the pass to run first.

Each example is a test in [test/Docs/Passes](../../test/Docs/Passes). `...` stands for output that
is left out."""

# The folders of include/unmat, in the order in which their passes run. Any others follow.
ORDER = """Transforms/Normalize Transforms/Algebra Transforms/Stream Conversion Codegen/Common
    Codegen/CPU Codegen/Math""".split()
SCOPES = {"GPUModuleOp": "each `gpu.module`", "ModuleOp": "a module", "FuncOp": "each `func.func`"}


def make_table(header: str, rows: Iterable[Iterable[str]]) -> list[str]:
    """A paragraph, or none if there are no rows."""
    lines = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |" for row in rows]
    rule = "|---" * (header.count("|") - 1) + "|"
    return ["\n".join([header, rule, *lines])] if lines else []


def show_checks(test: str) -> str:
    """The output that a test's CHECK lines stand for."""
    lines: list[str] = []
    for kind, pattern in re.findall(r"^// CHECK(-\w+)?: (.*)$", test, re.MULTILINE):
        text = re.sub(r"\{\{.*?\}\}", "...", pattern)
        indent = " " * (len(text) - len(text.lstrip()))
        if kind not in ("", "-NEXT"):
            sys.exit(f"error: an example may use only CHECK and CHECK-NEXT, not CHECK{kind}")
        if lines and not kind:
            lines.append(f"{indent}...")
        lines.append(text)
    return textwrap.dedent("\n".join(lines))


def show_example(name: str) -> list[str]:
    path = EXAMPLES / f"{name}.mlir"
    if not path.exists():
        return []
    test = path.read_text()
    command = re.search(r"^// RUN: (.*?) \| FileCheck %s$", test, re.MULTILINE)
    if not command:
        sys.exit(f"error: {path} needs a line `// RUN: unmat-opt %s ... | FileCheck %s`")
    program = re.sub(r"^// (RUN|CHECK).*\n", "", test, flags=re.MULTILINE).strip()
    return [
        f"```mlir\n{program}\n```",
        f"```sh\n{command[1].replace('%s', 'example.mlir')}\n```",
        f"```mlir\n{show_checks(test)}\n```",
    ]


def show_default(option: Record) -> str:
    """An option's default, whose TableGen form is C++."""
    value = str(option["defaultValue"])
    if value.endswith("::kDefaultCpu"):
        header = (INCLUDE / "unmat/Analysis/Target.h").read_text()
        value = re.findall(r'kDefaultCpu = (".*")', header)[0]
    value = value.strip('"')
    return f"`{value}`" if value else "none"


def describe_pass(record: Record, records: dict[str, Record]) -> list[str]:
    options = [records[option["def"]] for option in record["options"]]
    rows = ([f"`{o['argument']}`", show_default(o), o["description"]] for o in options)
    anchor = re.search(r"(\w+Op)>", record["baseClass"])
    scope = SCOPES.get(anchor[1], f"each `{anchor[1]}`") if anchor else "any op"
    return [
        f"### `--{record['argument']}`",
        f"{record['summary']}. Runs on {scope}.",
        textwrap.dedent(record["description"]).strip(),
        *make_table("| Option | Default | Meaning |", rows),
        *show_example(record["argument"]),
    ]


def read_passes() -> list[tuple[Record, dict[str, Record]]]:
    """Each pass, with the definitions that it may refer to."""
    folders = [path.parent for path in sorted(INCLUDE.rglob("Passes.td"))]
    first = [INCLUDE / "unmat" / name for name in ORDER]
    passes = []
    for folder in first + [folder for folder in folders if folder not in first]:
        records = read_records(folder / "Passes.td")
        own = [record for record in records.values() if "PassBase" in record["!superclasses"]]
        own.sort(key=lambda record: int(record["!locs"][0].rpartition(":")[2]))
        passes += [(record, records) for record in own]
    return passes


def describe_pipelines() -> list[str]:
    """Pipelines are written in C++, so only the tool knows them."""
    tool = shutil.which("unmat-opt") or ROOT / "build/bin/unmat-opt"
    listing = subprocess.check_output([tool, "--help"], text=True).partition("Pass Pipelines:")[2]
    paragraphs = []
    pattern = r"^( +)--(unmat-\S+) +- +(.*)\n((?:\1 +.*\n)*)"
    for _, name, summary, rest in sorted(re.findall(pattern, listing, re.MULTILINE)):
        options = re.findall(r"^ +--([\w-]+)\S* +- (.*)$", rest, re.MULTILINE)
        rows = ([f"`{option}`", meaning] for option, meaning in options)
        paragraphs += [f"### `--{name}`", f"{summary}.", *make_table("| Option | Meaning |", rows)]
        paragraphs += show_example(name)
    return paragraphs


def main() -> None:
    passes = read_passes()
    rows = ([f"[`--{p['argument']}`](#--{p['argument']})", p["summary"]] for p, _ in passes)
    paragraphs = [INTRODUCTION, "## Pipelines", *describe_pipelines(), "## Single passes"]
    paragraphs += make_table("| Pass | What it does |", rows)
    for record, records in passes:
        paragraphs += describe_pass(record, records)
    print("\n\n".join(paragraphs))


if __name__ == "__main__":
    main()
