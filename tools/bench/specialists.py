"""All-pairs programs written plainly, each beside the specialist that a user would switch to.

A specialist uses a tree, a sort or a block structure, so it does far less than n * n work.
Its time includes building the tree or sorting.
"""

import importlib
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from core import Workload, by_rows, workload
from torch import Tensor
from torch.nn import functional


def library(name: str) -> Any:
    """Imported on use, so that only the specialist's process loads SciPy and FAISS."""
    return importlib.import_module(name)


def tree_of(points: Tensor, **options: float) -> Any:
    return library("scipy.spatial").KDTree(points.detach().numpy(), **options)


def nearest(x: Tensor, y: Tensor, count: int) -> list[Tensor]:
    """The distances and the indices of the points of `y` that are nearest to each of `x`."""
    found = tree_of(y).query(x.detach().numpy(), count, workers=torch.get_num_threads())
    return [torch.from_numpy(array) for array in found]


def pairs_within(points: Tensor, radius: float, **options: float) -> Tensor:
    """Two rows of indices, with each pair once."""
    pairs = tree_of(points, **options).query_pairs(radius, output_type="ndarray")
    return torch.from_numpy(pairs).T


def squared(x: Tensor, y: Tensor) -> Tensor:
    return ((x[:, None] - y[None]) ** 2).sum(-1)


def blobs(n: int, dimension: int, count: int = 40) -> Tensor:
    """Clustered points in random order."""
    centres = torch.rand(count, dimension)
    return centres[torch.randint(count, (n,))] + 0.03 * torch.randn(n, dimension)


def documents(tokens: int) -> Tensor:
    """The document of each token. A document has 500 tokens on average."""
    return (torch.rand(tokens) < 1 / 500).cumsum(0)


def eight_nearest(queries: Tensor, points: Tensor) -> Workload:
    def plain(x: Tensor, y: Tensor) -> Tensor:
        return squared(x, y).topk(8, largest=False).values.sqrt()

    return Workload(plain, lambda x, y: nearest(x, y, 8)[0], (queries, points))


@workload
def neighbours_3d(n: int) -> Workload:
    return eight_nearest(blobs(n, 3), blobs(n, 3))


@workload
def uniform_neighbours(n: int) -> Workload:
    return eight_nearest(torch.rand(n, 3), torch.rand(n, 3))


@workload
def neighbour_counts(n: int) -> Workload:
    """The core-point test of DBSCAN."""
    radius = 0.01

    def plain(x: Tensor) -> Tensor:
        return (squared(x, x) < radius**2).sum(1)

    def tree(x: Tensor) -> Tensor:
        count = partial(tree_of(x).query_ball_point, return_length=True)
        return torch.from_numpy(count(x.numpy(), radius, workers=torch.get_num_threads()))

    return Workload(plain, tree, (blobs(n, 2) * 4,))


@workload
def chamfer_train(n: int) -> Workload:
    def plain(x: Tensor, y: Tensor) -> Tensor:
        distances = squared(x, y)
        return distances.min(1).values.mean() + distances.min(0).values.mean()

    def one_way(x: Tensor, y: Tensor) -> Tensor:
        return ((x - y[nearest(x, y, 1)[1]]) ** 2).sum(1).mean()

    def sphere() -> Tensor:
        return functional.normalize(torch.randn(n, 3), dim=1)

    args = sphere(), 1.02 * sphere()
    return Workload(plain, lambda x, y: one_way(x, y) + one_way(y, x), args, train=True)


@workload
def hausdorff(n: int) -> Workload:
    def plain(x: Tensor, y: Tensor) -> Tensor:
        return squared(x, y).min(1).values.max().sqrt()

    def early_break(x: Tensor, y: Tensor) -> Tensor:
        found = library("scipy.spatial.distance").directed_hausdorff(x.numpy(), y.numpy())
        return torch.tensor(found[0], dtype=x.dtype)

    return Workload(plain, early_break, (blobs(n, 3), blobs(n, 3)))


@workload
def cutoff_potential_train(n: int) -> Workload:
    """The energy of atoms in a periodic box, and as its gradient the forces. `n` is a cube."""
    side = round(n ** (1 / 3))
    box, cutoff = side * 1.1, 2.5

    def energy(r2: Tensor) -> Tensor:
        return (r2**-6 - r2**-3) * (1 - r2 / cutoff**2) ** 2

    def wrapped(difference: Tensor) -> Tensor:
        return ((difference - box * torch.round(difference / box)) ** 2).sum(-1)

    def plain(x: Tensor) -> Tensor:
        r2 = wrapped(x[:, None] - x[None])
        near = (r2 < cutoff**2) & ~torch.eye(len(x), dtype=torch.bool)
        return torch.where(near, energy(torch.where(near, r2, 1.0)), 0.0).sum() / 2

    def neighbour_list(x: Tensor) -> Tensor:
        i, j = pairs_within(x.detach().double() % box, cutoff, boxsize=box)
        return energy(wrapped(x[i] - x[j])).sum()

    grid = torch.cartesian_prod(*[torch.arange(side) * 1.1] * 3)
    atoms = (grid + 0.1 * torch.rand_like(grid))[torch.randperm(len(grid))]
    return Workload(plain, neighbour_list, (atoms,), train=True)


@workload
def narrow_density(n: int) -> Workload:
    """A kernel density estimate whose far terms are below the rounding of the sum."""
    width = 0.001

    def plain(x: Tensor) -> Tensor:
        return torch.exp(-squared(x, x) / (2 * width**2)).sum(1)

    def neighbour_list(x: Tensor) -> Tensor:
        i, j = pairs_within(x, 6.5 * width)
        terms = torch.exp(-((x[i] - x[j]) ** 2).sum(1) / (2 * width**2))
        return x.new_ones(len(x)).index_add(0, i, terms).index_add(0, j, terms)

    return Workload(plain, neighbour_list, (torch.rand(n, 2),))


@workload
def area_under_curve(n: int) -> Workload:
    def plain(positive: Tensor, negative: Tensor) -> Tensor:
        return (positive[:, None] > negative[None]).float().mean()

    def by_sorting(positive: Tensor, negative: Tensor) -> Tensor:
        below = np.searchsorted(np.sort(negative.numpy()), np.sort(positive.numpy()))
        return torch.tensor(below.mean() / len(negative))

    return Workload(plain, by_sorting, (torch.randn(n) + 1, torch.randn(n)))


@workload
def cox_likelihood_train(n: int) -> Workload:
    def plain(risk: Tensor, time: Tensor) -> Tensor:
        at_risk = time[None, :] >= time[:, None]
        return (torch.log((at_risk * risk.exp()[None, :]).sum(1)) - risk).mean()

    def by_sorting(risk: Tensor, time: Tensor) -> Tensor:
        ordered = risk[time.argsort(descending=True)]
        return (ordered.exp().cumsum(0).log() - ordered).mean()

    return Workload(plain, by_sorting, (torch.randn(n), torch.randperm(n)), train=True)


@workload
def rank_correlation(n: int) -> Workload:
    def plain(x: Tensor, y: Tensor) -> Tensor:
        agree = torch.sign(x[:, None] - x[None]) * torch.sign(y[:, None] - y[None])
        return agree.sum() / (len(x) * (len(x) - 1))

    def merge_sort(x: Tensor, y: Tensor) -> Tensor:
        return torch.tensor(library("scipy.stats").kendalltau(x.numpy(), y.numpy()).statistic)

    values = torch.randn(n)
    return Workload(plain, merge_sort, (values, values + torch.randn(n)))


@workload
def packed_documents_train(n: int) -> Workload:
    """Causal attention within each of the documents that share one sequence."""

    def plain(q: Tensor, k: Tensor, v: Tensor, document: Tensor) -> Tensor:
        position = torch.arange(len(document))
        visible = (document[:, None] == document[None]) & (position[:, None] >= position[None])
        return (q @ k.mT / 8).masked_fill(~visible, -torch.inf).softmax(-1) @ v

    def one_by_one(q: Tensor, k: Tensor, v: Tensor, document: Tensor) -> Tensor:
        lengths = document.unique_consecutive(return_counts=True)[1].tolist()
        parts = zip(*(tensor[None].split(lengths, 2) for tensor in (q, k, v)), strict=True)
        attend = partial(functional.scaled_dot_product_attention, is_causal=True)
        return torch.cat([attend(*part) for part in parts], 2)[0]

    document = documents(n)
    return Workload(plain, one_by_one, (*torch.randn(3, 4, n, 64), document), train=True)


@workload
def dense_retrieval(n: int) -> Workload:
    """Nothing can be skipped here: the specialist is a tuned brute force."""

    def plain(queries: Tensor, corpus: Tensor) -> Tensor:
        return (queries @ corpus.T).topk(10).values

    def flat_index(queries: Tensor, corpus: Tensor) -> Tensor:
        faiss = library("faiss")
        scores, _ = faiss.knn(queries.numpy(), corpus.numpy(), 10, faiss.METRIC_INNER_PRODUCT)
        return torch.from_numpy(scores)

    args = torch.randn(2048, 128), torch.randn(n, 128)
    return Workload(plain, flat_index, args, reference=by_rows(plain, 128))


def masked_attention(sees: Callable[..., Tensor], labels: Tensor) -> Workload:
    """`sees` takes the positions of a query and a key, and then their labels."""
    n = len(labels)

    def mask(label: Tensor) -> Tensor:
        position = torch.arange(n)
        return sees(position[:, None], position[None], label[:, None], label[None])

    def plain(q: Tensor, k: Tensor, v: Tensor, label: Tensor) -> Tensor:
        return (q @ k.mT / 8).masked_fill(~mask(label), -torch.inf).softmax(-1) @ v

    @cache
    def flex_for(label: Tensor) -> Callable[..., Tensor]:
        """Only the first call builds the block mask, since a model's layers would share it."""
        flex = library("torch.nn.attention.flex_attention")
        blocks = flex.create_block_mask(
            lambda batch, head, i, j: sees(i, j, label[i], label[j]), None, None, n, n, "cpu"
        )
        return partial(torch.compile(flex.flex_attention, dynamic=False), block_mask=blocks)

    def fused(q: Tensor, k: Tensor, v: Tensor, label: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(q, k, v, mask(label))

    args = *torch.randn(3, 1, 4, n, 64), labels
    return Workload(plain, lambda q, k, v, label: flex_for(label)(q, k, v), args, reference=fused)


@workload
def window_mask(n: int) -> Workload:
    """Each token sees the last 512."""
    return masked_attention(lambda i, j, *_: (i >= j) & (i - j < 512), torch.zeros(n))


@workload
def document_mask(n: int) -> Workload:
    return masked_attention(lambda i, j, own, other: (i >= j) & (own == other), documents(n))


@workload
def padding_mask(n: int) -> Workload:
    """The last three quarters of the keys are padding."""
    return masked_attention(lambda i, j, _, is_token: is_token, torch.arange(n) < n // 4)
