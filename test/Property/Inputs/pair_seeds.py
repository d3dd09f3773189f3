"""Checks a random reduction over all pairs for each seed, always searched, against the reference.

The terms are random scalar expressions, so every rule of the interval arithmetic is met with
operands of either sign, with ties and with values that are not finite.
"""

import argparse
import subprocess
import sys
from random import Random

from run_seeds import run_check, runnable_cpus

UNARY = (
    "arith.negf math.absf math.absf math.sqrt math.exp math.exp math.log math.log1p math.tanh "
    "math.erf math.sin math.cos math.floor math.ceil math.roundeven math.trunc math.rsqrt math.atan"
).split()
BINARY = "addf subf subf mulf mulf divf maximumf minimumf remf".split()
PREDICATES = "olt olt ole ogt oge oeq one ult uge une".split()
SINKS = "sum sum sum max min min argmin argmax smallest largest shifted_sum".split()


class Scalars:
    """The body of a map."""

    def __init__(self, random, real):
        self.random, self.real, self.lines = random, real, []

    def emit(self, op):
        self.lines.append(f"    %v{len(self.lines)} = {op}")
        return f"%v{len(self.lines) - 1}"

    def number(self, *choices):
        value = self.random.choice(choices or (0.0, 0.25, 0.5, 1.0, 2.0, 3.0, -1.0, -40.0, 0.1))
        return self.emit(f"arith.constant {value} : {self.real}")

    def apply(self, op, *operands):
        return self.emit(f"{op} {', '.join(operands)} : {self.real}")

    def compare(self, lhs, rhs):
        return self.apply(f"arith.cmpf {self.random.choice(PREDICATES)},", lhs, rhs)

    def disturb(self, value, others, steps):
        for _ in range(steps):
            other = self.random.choice([*others, self.number(), self.number()])
            kind = self.random.random()
            if kind < 0.4:
                value = self.apply(self.random.choice(UNARY), value)
            elif kind < 0.85:
                operands = self.random.sample([value, other], 2)
                value = self.apply(f"arith.{self.random.choice(BINARY)}", *operands)
            else:
                value = self.apply("arith.select", self.compare(value, other), value, self.number())
        return value

    def end(self, value):
        return "\n".join([*self.lines, f"    unmat.yield {value} : {self.real}"])


def write_difference(random, real):
    """One coordinate's share of something like a distance."""
    body = Scalars(random, real)
    value = body.apply(random.choice(["arith.subf"] * 5 + ["arith.mulf"]), "%a", "%b")
    if random.random() < 0.2:
        period = body.number(1.0, 1.5)
        turns = body.apply("math.roundeven", body.apply("arith.divf", value, period))
        value = body.apply("arith.subf", value, body.apply("arith.mulf", turns, period))
    value = body.disturb(value, ["%a", "%b"], random.choice([0, 0, 0, 1, 2]))
    fold = random.choice([("arith.mulf", value, value), ("math.absf", value), None])
    return body.end(body.apply(*fold) if fold else value)


def write_term(random, real, sink):
    body = Scalars(random, real)
    value = body.disturb("%d", ["%r", "%w"], random.choice([0, 0, 1, 2]))
    shape = random.choice(["mask", "mask", "clamp", "decay"] + ["plain"] * 4 * (sink != "sum"))
    if shape == "mask":
        keep = body.compare(value, random.choice(["%r", body.number()]))
        if random.random() < 0.3:
            i, j = body.emit("unmat.index 1"), body.emit("unmat.index 2")
            apart = body.emit(f"arith.cmpi {random.choice(['ne', 'slt'])}, {i}, {j} : index")
            keep = body.emit(f"arith.andi {keep}, {apart} : i1")
        kept = random.choice([value, "%w", body.number(), body.disturb(value, ["%r", "%w"], 2)])
        value = body.apply("arith.select", keep, kept, body.number(0.0, 0.0, 0.0, 5.0))
    elif shape == "clamp":
        inside = body.apply("arith.subf", body.number(), value)
        value = body.apply("arith.maximumf", inside, body.number(0.0))
    elif shape == "decay":
        value = body.apply("arith.mulf", value, body.number(-30.0, -300.0))
        value = value if sink == "shifted_sum" else body.apply("math.exp", value)
    return body.end(value)


def write_program(seed):
    random = Random(seed)
    real, sink = random.choice(["f32", "f32", "f64"]), random.choice(SINKS)
    b, k = random.choice([1, 1, 2]), random.choice([1, 1, 2, 3])
    n, m = random.choice([17, 70, 130]), random.choice([16, 33, 200, 515])
    y_batch = b if random.random() < 0.7 else 1

    def tensor(*shape, element=real):
        return f"tensor<{'x'.join(map(str, shape))}x{element}>"

    x, y, r, w = tensor(b, n, k), tensor(y_batch, m, k), tensor(b, n), tensor(m)
    parts, pairs, loops = tensor(b, n, m, k), tensor(b, n, m), f"b: {b}, i: {n}, j: {m}"
    kept, length = random.choice([("i", n), ("i", n), ("j", m)])
    results, clause, reads, types = [tensor(b, length)], "", "%term[b, i, j]", pairs
    written = f"[b, {kept}]"
    if sink in ("smallest", "largest"):
        slots = random.choice([1, 3, 8])
        loops_of_sink, clause, written = f"{loops}, s: {slots}", "slot(s)", f"[b, {kept}, s]"
        results = [tensor(b, length, slots), tensor(b, length, slots, element="i64")]
    else:
        loops_of_sink = loops
        if sink in ("sum", "max", "min") and random.random() < 0.2:
            results, written = [tensor(b)], "[b]"
        if sink.startswith("arg"):
            results.append(tensor(b, length, element="i64"))
        if sink == "shifted_sum":
            results *= 2
    if sink in ("sum", "shifted_sum") and random.random() < 0.5:
        reads, types = f"{reads}, %ws[j]", f"{types}, {w}"
    returned = random.choice([1, len(results)])
    names = ", ".join(f"%out#{place}" for place in range(returned))
    return f"""func.func @main(%x: {x}, %y: {y}, %rs: {r}, %ws: {w})
    -> ({", ".join(results[:returned])}) {{
  %parts = unmat.map ({loops}, k: {k}) %x[b, i, k], %y[{"b" if y_batch == b else "()"}, j, k]
      -> [b, i, j, k] : ({x}, {y}) -> {parts} {{
  ^bb0(%a: {real}, %b: {real}):
{write_difference(random, real)}
  }}
  %ds = unmat.contract {random.choice(["sum", "sum", "max"])} ({loops}, k: {k})
      %parts[b, i, j, k] -> [b, i, j] : ({parts}) -> {pairs}
  %term = unmat.map ({loops}) %ds[b, i, j], %rs[b, i], %ws[j] -> [b, i, j]
      : ({pairs}, {r}, {w}) -> {pairs} {{
  ^bb0(%d: {real}, %r: {real}, %w: {real}):
{write_term(random, real, sink)}
  }}
  %out:{len(results)} = unmat.contract {sink} ({loops_of_sink}) {clause} {reads}
      -> {", ".join([written] * len(results))} : ({types}) -> ({", ".join(results)})
  return {names} : {", ".join(results[:returned])}
}}
"""


def is_searched(text):
    stages = ["--unmat-normalize", "--unmat-stream=search=always remarks=false"]
    planned = subprocess.run(
        ["unmat-opt", *stages], input=text, capture_output=True, text=True, check=True
    )
    return " search " in planned.stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    options = parser.parse_args()
    searched = failed = 0
    for seed in range(options.first, options.first + options.count):
        text = write_program(seed)
        if not is_searched(text):
            continue
        searched += 1
        cpu = Random(seed).choice(runnable_cpus())
        flags = [f"--seed={seed}", "--search=always", "--values=grid,real,special", f"--cpu={cpu}"]
        if complaint := run_check(text, flags)[0]:
            failed += 1
            print(f"// Seed {seed}: {complaint}\n// RUN: unmat-check %s {' '.join(flags)}\n{text}")
    print(f"// {searched} of {options.count} programs were searched, and {failed} disagree.")
    sys.exit(failed > 0 or 2 * searched < options.count)


if __name__ == "__main__":
    main()
