"""Prints docs/reference/ops.md, from the descriptions in the dialect's TableGen files."""

import re

from tablegen import INCLUDE, run_tablegen

INTRODUCTION = """\
<!-- Generated from include/unmat/Dialect by: python3 tools/docs/ops.py > docs/reference/ops.md -->

# Ops

[Writing a program](../programs.md#writing-a-program) has the rules that all ops share: types,
sizes, axes and broadcasting."""

SECTIONS = {
    "SurfaceOps": "## Surface ops\n\nThese are what people write.",
    "CoreOps": "## Core ops\n\n`--unmat-normalize` lowers every program to these.",
    "HostOps": "## Graph ops\n\nThese are for unmat's front ends, and may change in any release.",
}


def describe_ops(source: str) -> dict[str, str]:
    """Each op's summary and description. The rest is about how C++ stores it."""
    path = INCLUDE / "unmat" / "Dialect" / f"{source}.td"
    text = run_tablegen("mlir-tblgen", "-gen-op-doc", path)
    names_and_texts = re.split(r"^### `(\S+)`.*\n", text, flags=re.MULTILINE)[1:]
    descriptions = {}
    for name, whole in zip(names_and_texts[::2], names_and_texts[1::2], strict=True):
        prose = re.split(r"^(?:Traits:|Interfaces:|####)", whole, flags=re.MULTILINE)[0]
        descriptions[name] = re.sub(r"Syntax:\n\n```.*?```\n\n", "", prose, flags=re.DOTALL).strip()
    return descriptions


def main() -> None:
    paragraphs = [INTRODUCTION]
    for source, heading in SECTIONS.items():
        ops = describe_ops(source)
        links = (f"[{name.removeprefix('unmat.')}](#{name.replace('.', '')})" for name in ops)
        paragraphs += [heading, ",\n".join(links)]
        paragraphs += [f"### `{name}`\n\n{description}" for name, description in ops.items()]
    print("\n\n".join(paragraphs))


if __name__ == "__main__":
    main()
