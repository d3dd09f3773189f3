"""The order search against exhaustive search, and its indifference to parentheses.

The operands are integers, which always take the order that the search finds.
"""

import itertools
import math
import re
import subprocess
from collections import Counter
from random import Random


def draw_network(random, count):
    """Operands as sets of indices, each index in two or three of them, and the kept indices."""
    operands = [set() for _ in range(count)]
    extents = []
    groups = [[n, random.randrange(n)] for n in range(1, count)]
    groups += [random.sample(range(count), random.choice([2, 3])) for _ in range(count // 3)]
    for group in groups:
        for operand in group:
            operands[operand].add(len(extents))
        extents.append(random.choice([2, 3, 5, 16, 64]))
    kept = set(random.sample(range(len(extents)), random.randrange(2)))
    for operand in random.sample(operands, 2):
        operand.add(len(extents))
        kept.add(len(extents))
        extents.append(random.choice([2, 7, 100]))
    return [frozenset(operand) for operand in operands], kept, extents


def surviving(indices, others, kept):
    return frozenset(indices & kept.union(*others))


def write_function(name, network, random):
    """The network as products of pairs in a random order, or as one op without `random`."""
    operands, kept, extents = network

    def type_of(indices):
        return "tensor<" + "".join(f"{extents[i]}x" for i in sorted(indices)) + "i32>"

    def address(indices):
        return "[" + ", ".join(f"n{i}" for i in sorted(indices)) + "]"

    values = [(f"%a{n}", operand) for n, operand in enumerate(operands)]
    arguments = ", ".join(f"{value}: {type_of(indices)}" for value, indices in values)
    lines = [f"func.func @{name}({arguments}) -> {type_of(kept)} {{"]
    while len(values) > 1:
        taken = random.sample(values, 2) if random else values
        values = [value for value in values if value not in taken]
        union = frozenset().union(*(indices for _, indices in taken))
        result = surviving(union, [indices for _, indices in values], kept)
        values.append((f"%v{len(lines)}", result))
        lines.append(
            f"{values[-1][0]} = unmat.contract sum "
            f"({', '.join(f'n{i}: {extents[i]}' for i in sorted(union))}) "
            f"{', '.join(value + address(indices) for value, indices in taken)} "
            f"-> {address(result)} : ({', '.join(type_of(indices) for _, indices in taken)}) "
            f"-> {type_of(result)}"
        )
    return "\n".join([*lines, f"return {values[0][0]} : {type_of(kept)}", "}"])


def reassociate(functions, *earlier_passes):
    """The body of each function after the pass."""
    command = ["unmat-opt", *earlier_passes, "--unmat-reassociate=remarks=false"]
    text = subprocess.check_output(command, input="\n".join(functions), text=True)
    return [part.split("\n", 1)[1].split("return")[0] for part in text.split("func.func")[1:]]


def step_cost(sides, result, extents):
    """The cost in ContractionOrder.h. A side is its indices and whether it is an intermediate."""

    def size(indices):
        return math.prod(extents[i] for i in indices)

    (left, left_is_made), (right, right_is_made) = sides
    stores = left_is_made and right_is_made and left != right
    terms, elements = size(left | right), size(result)
    trip = 0.5 if terms <= 16 * elements else 4
    return terms + trip * elements + 16 * stores * min(size(left), size(right))


def cheapest(values, kept, extents):
    costs = []
    for pair in itertools.combinations(range(len(values)), 2):
        rest = [value for n, value in enumerate(values) if n not in pair]
        sides = [values[n] for n in pair]
        result = surviving(sides[0][0] | sides[1][0], [indices for indices, _ in rest], kept)
        later = cheapest([*rest, (result, True)], kept, extents) if rest else 0
        costs.append(step_cost(sides, result, extents) + later)
    return min(costs)


def cost_of(body):
    total = 0
    for declared, inputs, result in re.findall(
        r"unmat\.\w+[ a-z]*\((.*?)\) (.*?) -> \[(.*?)\]", body
    ):
        extents = {name: int(size) for name, size in re.findall(r"(\w+): (\d+)", declared)}
        sides = [
            (frozenset(re.findall(r"\w+", indices)), not value.startswith("arg"))
            for value, indices in re.findall(r"%(\w+)\[(.*?)\]", inputs)
        ]
        total += step_cost(sides, re.findall(r"\w+", result), extents)
    return total


def test_matches_exhaustive_search():
    random = Random(0)
    networks = [draw_network(random, random.randint(3, 6)) for _ in range(40)]
    bodies = reassociate(write_function(f"f{n}", net, random) for n, net in enumerate(networks))
    for (operands, kept, extents), body in zip(networks, bodies, strict=True):
        assert cost_of(body) == cheapest([(o, False) for o in operands], kept, extents), body


def test_parentheses_do_not_matter():
    random = Random(1)
    for count in 3, 5, 8, 14:
        network = draw_network(random, count)
        functions = [write_function(f"f{n}", network, random if n else None) for n in range(8)]
        assert len(set(reassociate(functions))) == 1


def write_chains(links):
    """A product of square matrices, named in `links`, in each way of placing parentheses."""
    matrix = "tensor<9x9xi32>"

    def trees(part):
        if len(part) == 1:
            return [part[0]]
        cuts = range(1, len(part))
        return [(a, b) for cut in cuts for a in trees(part[:cut]) for b in trees(part[cut:])]

    def write(tree, lines):
        if isinstance(tree, str):
            return "%" + tree
        operands = ", ".join(write(side, lines) for side in tree)
        lines.append(f"%v{len(lines)} = unmat.matmul {operands} : ({matrix}, {matrix}) -> {matrix}")
        return f"%v{len(lines) - 1}"

    for number, tree in enumerate(trees(links.split())):
        lines = [
            f"func.func @f{number}(%a: {matrix}, %b: {matrix}) -> {matrix} {{",
            f"%aT = unmat.transpose %a axes [1, 0] : ({matrix}) -> {matrix}",
            *(f"%{op}_{x} = math.{op} %{x} : {matrix}" for op in ("absi", "ctpop") for x in "ab"),
        ]
        result = write(tree, lines)
        yield "\n".join([*lines, f"return {result} : {matrix}", "}"])


def test_parentheses_do_not_matter_among_equally_cheap_orders():
    for links in "absi_a ctpop_a absi_b ctpop_b", "a a a", "aT b a", "a b b a":
        assert len(set(reassociate(write_chains(links), "--unmat-normalize"))) == 1, links


def test_a_hundred_operands_come_near_the_best_chain():
    random = Random(2)
    count = 100
    extents = [random.choice([2, 8, 30, 100, 500]) for _ in range(count + 1)]
    network = [frozenset({n, n + 1}) for n in range(count)], {0, count}, extents
    (body,) = reassociate([write_function("chain", network, None)])

    best = Counter()
    for length in range(2, count + 1):
        for low in range(count - length + 1):
            high = low + length
            best[low, high] = min(
                best[low, cut]
                + best[cut, high]
                + step_cost(
                    [({low, cut}, cut - low > 1), ({cut, high}, high - cut > 1)],
                    {low, high},
                    extents,
                )
                for cut in range(low + 1, high)
            )
    assert body.count("unmat.contract") == count - 1
    assert cost_of(body) <= 1.25 * best[0, count]
