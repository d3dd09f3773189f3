"""Turns a seed into a program that is sensitive to rounding, and into data that brings that out.

A program makes a matrix `s` of all pairs, passes it through some steps, and reduces it. The steps
compare `s` with parts of itself, threshold it, round it, select from it, or cancel.
"""

from dataclasses import dataclass
from random import Random

import torch

GLOBALS = {"torch": torch, "F": torch.nn.functional, "inf": float("inf")}

#: `x` and `y` are n x d, `a` and `b` have n elements, and `v` is n x c.
PAIRS = [
    "x @ y.T",
    "x @ y.T",
    "x @ y.T / {divisor}",
    "(x * {factor}) @ y.T + b",
    "(x[:, None] * y).sum(-1)",
    "(x[:, None] * y).mean(-1)",
    "((x[:, None] - y) ** 2).sum(-1)",
    "((x[:, None] - y) / {divisor}).square().sum(-1)",
    "(x[:, None] - y).abs().sum(-1)",
    "(x[:, None] - y).abs().amax(-1)",
    "(x[:, None] == y).to(x.dtype).mean(-1)",
    "(x[:, None] + y).logsumexp(-1)",
    "a[:, None] + b",
    "a[:, None] - b",
    "a[:, None] * b",
    "(a[:, None] - b).abs() / {divisor}",
    "x @ y.T + a[:, None] + b",
    "x @ y.T + torch.diag(a)",
]
SMOOTH = [
    "s / {divisor}",
    "s * {factor}",
    "-s",
    "s + b",
    "s * a[:, None]",
    "s * s",
    "s.tanh()",
    "s.sigmoid()",
    "(-s.abs()).exp()",
    "s.softmax({axis})",
    "s.log_softmax(1)",
    "s.cumsum(1)",
    "s.tril()",
    "s * (i >= i[:, None])",
    "s - s.amax({axis}, keepdim=True)",
    "s.abs() / s.abs().sum(1, keepdim=True)",
]
#: Parts of `s`. Some element ties with each of them.
PARTS = [
    "s.diag()[:, None]",
    "s.diagonal()",
    "s[i, t][:, None]",
    "s.gather(1, t[:, None])",
    "s[:, :1]",
    "s[:, -1:]",
    "s[3]",
    "s.amax({axis}, keepdim=True)",
    "s.min(1, keepdim=True).values",
    "s.topk(3).values[:, -1:]",
    "s.kthvalue(2, 1, keepdim=True).values",
    "s.median(1, keepdim=True).values",
    "s.gather(1, s.argmax(1, keepdim=True))",
    "torch.where(t[:, None] == i, s, 0).sum(1, keepdim=True)",
    "(s * m).sum(1, keepdim=True)",
]
THRESHOLDS = ["0", "0.4", "1", "3", "-0.25"]
DECIDING = [
    "({test}).to(s.dtype)",
    "({test}).to(s.dtype)",
    "s * ({test})",
    "torch.where({test}, s, 0)",
    "torch.where({test}, b, a[:, None])",
    "s.masked_fill(s < {part}, -inf).softmax(1)",
    "(s - {part}).sign()",
    "(s - {part}).relu()",
    "torch.maximum(s, {part})",
    "s.clamp(-1, 2)",
    "s.ceil()",
    "s.floor()",
    "(s / {divisor}).ceil()",
    "(s / {divisor}).floor()",
    "(s * {factor}).round()",
    "b[s.nan_to_num(0, 0, 0).clamp(0, 99).long()]",
]
ENDS = [
    "s.sum({axis})",
    "s.sum({axis})",
    "s.mean({axis})",
    "s @ v",
    "s @ v",
    "s.T @ v",
    "s @ v @ v.T @ b",
    "(s ** 2).mean({axis})",
    "(s * b).sum(1)",
    "s.norm(dim={axis})",
    "s.var({axis})",
    "s.std({axis})",
    "s.logsumexp({axis})",
    "s.amax({axis})",
    "s.topk(3).values",
    "s.softmax(1) @ v",
    "s.masked_fill(i > i[:, None], -inf).softmax(1) @ v",
    "(s + torch.where(i > i[:, None], -inf, 0)).softmax(1) @ v",
    "((-s.abs()).exp() / (-s.abs()).exp().sum(1, keepdim=True)) @ v",
    "s.tanh().cumprod(1).sum(1)",
    "s.cumsum(1)[:, -1]",
]
KINDS = "normal grid minutes offset cancelling constant tiny huge mixed nonfinite".split()


@dataclass(frozen=True)
class Program:
    lines: tuple[str, ...]
    #: Whether a near tie may go either way in it.
    decides: bool

    def spell(self):
        steps = "".join(f"    s = {line}\n" for line in self.lines[:-1])
        head = "def program(x, y, a, b, v, m, t):\n    i = torch.arange(len(t))\n"
        return f"{head}{steps}    return {self.lines[-1]}\n"

    def function(self):
        scope = dict(GLOBALS)
        exec(self.spell(), scope)
        return scope["program"]


def generate(seed):
    random = Random(f"program {seed}")

    def choose(templates):
        axis = random.randrange(2)
        part = random.choice(PARTS).format(axis=axis)
        other = part if random.random() < 0.7 else random.choice(THRESHOLDS)
        return random.choice(templates).format(
            axis=axis,
            part=part,
            test=f"s {random.choice(['>', '>=', '<', '==', '!='])} {other}",
            divisor=random.choice([3, 60, 0.07, 8]),
            factor=random.choice([0.1, 0.5, -2, 10]),
        )

    decides = random.random() < 0.6
    lines = [choose(PAIRS), *(choose(SMOOTH) for _ in range(random.choice([0, 0, 1, 1, 2])))]
    if decides:
        lines.append(choose(DECIDING))
    lines.append(choose(ENDS))
    jumps = ("abs", "amax", "topk", "==")
    return Program(tuple(lines), decides or any(word in "".join(lines) for word in jumps))


def draw(seed, kind):
    """The arguments, in `float32`. Their shapes depend on the seed alone."""
    random = Random(f"shapes {seed}")
    n, d, c = random.choice([259, 300]), random.choice([2, 3, 8, 20, 41]), random.choice([1, 3, 18])
    generator = torch.Generator().manual_seed(seed)
    x, y, a, b, v = (torch.randn(s, generator=generator) for s in [(n, d), (n, d), n, n, (n, c)])
    t = torch.randint(n, (n,), generator=generator)
    if kind == "grid":
        x, y, a, b = ((z * 2).round() / 2 for z in (x, y, a, b))
    elif kind == "minutes":
        x, y, a, b = ((z * 3).round() * 20 for z in (x, y, a, b))
    elif kind == "offset":
        x, y, a, b = (z + 1000 for z in (x, y, a, b))
    elif kind == "cancelling":
        # Each product of a row of x with one of y is a difference of two large numbers.
        x[:, 0], x[:, 1], y[:, 0], y[:, 1] = x[:, 0] + 1e4, 1, 1, y[:, 1] - 1e4
        a, b = a + 1e5, b - 1e5
    elif kind == "constant":
        x, a = x[:1].expand_as(x).clone(), torch.full_like(a, 0.1)
    elif kind == "tiny":
        x, y, a, b, v = x * 1e-9, y * 1e-9, a * 1e-9, b * 1e-9, v * 1e-15
    elif kind == "huge":
        x, y, a, b, v = x * 1e4, y * 1e4, a * 1e8, b * 1e8, v * 1e15
    elif kind == "mixed":
        x, y, a, b, v = x * 1e-22, y * 1e22, a * 1e-22, b * 1e22, v * 1e20
    elif kind == "nonfinite":
        spoilt = random.choice([x, y, a, b, v]).view(-1)
        spoilt[random.randrange(len(spoilt))] = random.choice([torch.nan, torch.inf, -torch.inf])
    return x, y, a, b, v, torch.eye(n)[t], t
