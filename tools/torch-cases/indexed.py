"""Model-written programs in the format of field.py, one for each way of indexing a large value."""

import math

import torch
import torch.nn.functional as F
from case_list import Cases

CASES = case = Cases()


def grid(*shape):
    """Sums of products of these are exact."""
    return torch.randint(-64, 65, shape) / 64


@case(large=1200, grad=True)
def sampled_pyramid(n):
    def fn(first, second, points):
        volume = (first @ second.flatten(1) / 4).view(-1, 1, *second.shape[1:])
        levels = volume, F.avg_pool2d(volume, 2)
        return sum(F.grid_sample(level, points, align_corners=True) for level in levels)

    return fn, (torch.randn(24 * n, 16), torch.randn(16, 24, n), torch.rand(24 * n, 3, 3, 2) - 0.5)


@case(large=40000, grad=True)
def pooled_product(n):
    def fn(a, b):
        scores = (a @ b.T)[None]
        return F.max_pool2d(scores, 4).sum(-1), F.avg_pool2d(scores.tanh(), 3).square().sum(-2)

    return fn, (grid(n, 8), grid(n + 3, 8))


@case(large=40000, grad=True)
def sliced_product(n):
    def fn(a, b):
        scores = (a @ b.T).sigmoid()
        return (scores[1:, 1:] - scores[:-1, :-1]).abs().sum(1), scores[::7, -3:]

    return fn, (torch.randn(n, 8), torch.randn(n, 8))


@case(large=40000, grad=True)
def gathered_pairs(n):
    def fn(x, pairs):
        scores = (x @ x.T / 4).sigmoid()
        return scores[pairs[0], pairs[1]].log().sum() + scores.mean()

    return fn, (torch.randn(n, 8), torch.randint(-n, n, (2, 4 * n)))


@case(large=40000, grad=True)
def upper_triangle(n):
    def fn(x):
        rows, columns = torch.triu_indices(len(x), len(x), 1)
        return (x @ x.T)[rows, columns].tanh().mean(), (-torch.pdist(x)).exp().mean()

    return fn, (torch.randn(n, 3),)


@case(large=20000, grad=True)
def skewed_scores(n):
    def fn(q, offsets):
        length = len(q)
        scores = F.pad(q @ offsets.T, (1, 0)).view(length + 1, length)[1:]
        return scores.softmax(-1) @ q

    return fn, (torch.randn(n, 8), torch.randn(n, 8))


@case(large=900, grad=True)
def unfolded_patches(n):
    def fn(image):
        patches = F.unfold(image, 15, padding=7).view(1, 3, 225, -1)
        weights = (-(patches - image.view(1, 3, 1, -1)).square().sum(1, keepdim=True)).exp()
        return (weights * patches).sum(2) / weights.sum(2)

    return fn, (torch.rand(1, 3, n, n + 2),)


@case(large=900, grad=True)
def folded_patches(n):
    def fn(codes, atoms):
        return F.fold((atoms @ codes.flatten(2)).relu(), codes.shape[2:], 15, padding=7)

    return fn, (grid(1, 4, n, n + 2), grid(3 * 225, 4))


@case(large=2000000, grad=True)
def strided_windows(n):
    def fn(signal, query):
        windows = signal.as_strided((2, signal.size(1) - 511, 512), (signal.size(1), 1, 1))
        return (windows - query).abs().mean(-1)

    return fn, (torch.randn(2, n + 511), torch.randn(512))


@case(large=2000000, grad=True)
def windows_by_arange(n):
    def fn(signal, query):
        places = torch.arange(len(signal) - 511)[:, None] + torch.arange(512)
        return (signal[places] - query).square().mean(-1)

    return fn, (torch.randn(n + 511), torch.randn(512))


@case(large=12000, grad=True)
def pointwise_convolution(n):
    def fn(x, first, second):
        pairs = x.unsqueeze(-1) - x.unsqueeze(-2)
        hidden = F.group_norm(F.conv2d(pairs, first), 2).tanh()
        return F.conv2d(hidden, second).mean(-1)

    return fn, (torch.randn(1, 3, n), torch.randn(8, 3, 1, 1), torch.randn(2, 8, 1, 1))


@case(large=40000, grad=True)
def written_in_place(n):
    def fn(x):
        scores = x @ x.T
        scores[torch.arange(len(x)), torch.arange(len(x))] = -math.inf
        scores[:, :3] = 0
        scores[2:5] *= 0.5
        scores.diagonal(1).add_(1)
        return scores.logsumexp(1)

    return fn, (torch.randn(n, 4),)


@case(large=20000, grad=True)
def nested_blocks(n):
    def fn(a, b, v):
        upper, lower = (a @ a.T).tanh(), (b @ b.T).tanh()
        zeros = upper.new_zeros(len(a), len(b))
        return torch.cat([torch.cat([upper, zeros], 1), torch.cat([zeros.T, lower], 1)]) @ v

    return fn, (torch.randn(n, 4), torch.randn(n + 5, 4), torch.randn(2 * n + 5, 2))


@case(large=40000, grad=True)
def neighbour_graph(n):
    def fn(x, values):
        scores = x @ x.T
        nearest = scores.sort(dim=1, descending=True, stable=True).indices[:, :6]
        is_near = torch.zeros_like(scores).scatter_(1, nearest, 1.0)
        return (scores * is_near * is_near.T).softmax(1) @ values

    return fn, (grid(n, 8), torch.randn(n, 4))


@case(large=40000, grad=True)
def dense_adjacency(n):
    def fn(x, edges):
        adjacency = x.new_zeros(len(x), len(x))
        adjacency[edges[0], edges[1]] = 1
        adjacency = adjacency + torch.eye(len(x), dtype=x.dtype)
        scale = adjacency.sum(1).rsqrt()
        return (scale[:, None] * adjacency * scale) @ x

    return fn, (torch.randn(n, 8), torch.randint(n, (2, 8 * n)))


@case(large=40000, grad=True)
def selected_by_masks(n):
    def fn(x, labels, margin):
        scores, is_same = x @ x.T, labels[:, None] == labels
        scores[~is_same] -= margin
        others = scores[~is_same]
        return F.softplus(-scores[is_same] / margin).mean(), others.std(), others.max()

    return fn, (grid(n, 8), torch.randint(5, (n,)), torch.tensor(0.5))


@case(large=40000, grad=True)
def scaled_by_item(n):
    def fn(x):
        distances = torch.cdist(x, x)
        width = math.sqrt(2 * distances.mean().item())
        return (-distances / width).exp().sum(1)

    return fn, (torch.randn(n, 3),)


@case(large=40000, grad=True)
def bucketed_distances(n):
    def fn(x, table):
        edges = torch.arange(15, dtype=x.dtype) / 4
        return table[torch.bucketize((x[:, None] - x).abs().sum(-1), edges)].sum(1)

    return fn, (grid(n, 3), torch.randn(16))


@case(large=5000, grad=True)
def many_pieces(n):
    def fn(x, y, widths):
        squares = torch.cdist(x, y) ** 2
        return torch.cat([(-squares * width).exp() for width in widths], 1).sum(1)

    return fn, (torch.randn(n, 3), torch.randn(n, 3), torch.rand(64))


@case(large=400, grad=True)
def stacked_shifts(n):
    def fn(left, right):
        volume = torch.stack([(left - right.roll(shift, -1)).abs() for shift in range(64)])
        return (-volume.mean(1)).softmax(0).permute(1, 2, 0) @ torch.arange(64, dtype=left.dtype)

    return fn, (torch.randn(32, n, n + 64), torch.randn(32, n, n + 64))


@case(large=40000, grad=True)
def dozen_sweeps(n):
    def fn(x, y):
        scores, v = -(torch.cdist(x, y) ** 2), y.new_zeros(len(y))
        for _ in range(12):
            u = -(scores + v).logsumexp(1, keepdim=True)
            v = -(scores + u).logsumexp(0)
        return (scores + u + v).exp() @ y

    return fn, (torch.rand(n, 2), torch.rand(n + 1, 2))


@case(large=500000, grad=True)
def solve_in_the_middle(n):
    def fn(x, centres, y):
        features = (-4 * torch.cdist(x, centres) ** 2).exp()
        ridge = len(x) / 16 * torch.eye(len(centres), dtype=x.dtype)
        return features @ torch.linalg.solve(features.T @ features + ridge, features.T @ y)

    return fn, (torch.randn(n, 3), torch.randn(512, 3), torch.randn(n, 2))
