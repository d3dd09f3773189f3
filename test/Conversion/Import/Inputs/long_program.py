"""Prints a linalg program of about COUNT ops: KIND COUNT."""

import sys

TYPES = "!tall = tensor<256x4xf32>\n!wide = tensor<4x256xf32>\n!square = tensor<256x256xf32>"
HEAD = """(%v0: !tall, %b: !wide) -> !tall {
%zero = arith.constant 0.0 : f32"""


def write_block(n):
    """Seven ops, with an intermediate to stream."""
    return f"""%e{n} = tensor.empty() : !square
%z{n} = linalg.fill ins(%zero : f32) outs(%e{n} : !square) -> !square
%s{n} = linalg.matmul ins(%v{n}, %b : !tall, !wide) outs(%z{n} : !square) -> !square
%t{n} = linalg.tanh ins(%s{n} : !square) outs(%e{n} : !square) -> !square
%f{n} = tensor.empty() : !tall
%y{n} = linalg.fill ins(%zero : f32) outs(%f{n} : !tall) -> !tall
%v{n + 1} = linalg.matmul ins(%t{n}, %v{n} : !square, !tall) outs(%y{n} : !tall) -> !tall"""


def write_pointwise(n):
    return f"%v{n + 1} = linalg.mul ins(%v{n}, %v0 : !tall, !tall) outs(%v0 : !tall) -> !tall"


def write_function(name, steps):
    return "\n".join([f"func.func @{name}{HEAD}", *steps, f"return %v{len(steps)} : !tall\n}}"])


kind, count = sys.argv[1], int(sys.argv[2])
print(TYPES, "func.func private @use(!tall)", sep="\n")
if kind == "functions":
    print(*(write_function(f"f{n}", [write_block(0)]) for n in range(count // 10)), sep="\n")
elif kind == "regions":
    steps = [f"{write_block(n)}\ncall @use(%v{n + 1}) : (!tall) -> ()" for n in range(count // 8)]
    print(write_function("main", steps))
elif kind == "chain":
    print(write_function("main", [write_block(n) for n in range(count // 7)]))
else:
    print(write_function("main", [write_pointwise(n) for n in range(count)]))
