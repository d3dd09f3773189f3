"""Programs of the kinds that run out of memory, written by a model that had not seen the compiler.

`CASES[name].make(n)` returns `(fn, args)` for any n >= 16. It draws from the global generator, so
seed before calling it. Where a case picks a winner or counts against a threshold, its inputs lie
on a binary grid if they can, so that the deciding sums are exact in either float width.
"""

import math

import torch
import torch.nn.functional as F
from case_list import Cases

CASES = case = Cases()
#: These take more memory than check.py allows, so only their values are checked.
MISSES = ("stereo_soft_argmin",)


def grid(*shape, steps=256, signed=False):
    """Random multiples of 1 / steps in [0, 1), or in [-1, 1) if signed."""
    return torch.randint(-steps if signed else 0, steps, shape) / steps


@case(large=16800)
def lomb_scargle(n):
    """Periodogram of an unevenly sampled light curve over a fine frequency grid."""

    def fn(t, flux, freqs):
        y = flux - flux.mean()
        w = 2 * math.pi * freqs.reshape(-1, 1)
        shift = 0.5 * torch.atan2(torch.sin(2 * w * t).sum(1), torch.cos(2 * w * t).sum(1))
        arg = w * t[None] - shift[:, None]
        c, s = arg.cos(), arg.sin()
        power = (y * c).sum(1) ** 2 / (c * c).sum(1) + (y * s).sum(1) ** 2 / (s * s).sum(1)
        return power / (2 * y.var())

    t = 10 * torch.rand(n)
    return fn, (t, torch.sin(7 * t) + 0.5 * torch.randn(n), torch.linspace(0.2, 4, 2 * n))


@case(large=11900, grad=True)
def soft_value_iteration(n):
    """Four soft Bellman backups with a transition table made from state embeddings."""

    def fn(state, moves, reward):
        landing = state[:, None, :] + moves[None, :, :]
        trans = F.softmax(torch.einsum("sad,td->sat", landing, state), dim=2)
        value = torch.zeros_like(reward[:, 0])
        for _ in range(4):
            q = reward + 0.9 * (trans * value.view(1, 1, -1)).sum(-1)
            value = torch.logsumexp(q, dim=1)
        return value, (q - value.unsqueeze(1)).exp()

    return fn, (torch.randn(n, 8) / 2, torch.randn(4, 8) / 2, torch.randn(n, 4))


@case(large=74000)
def points_in_polygon(n):
    """Even-odd test of many map points against a long boundary ring."""

    def fn(points, ring):
        px, py = points[:, 0:1], points[:, 1:2]
        x1, y1 = ring.t()
        x2, y2 = torch.roll(ring, -1, 0).t()
        straddles = (y1 > py) != (y2 > py)
        side = (x2 - x1) * (py - y1) - (px - x1) * (y2 - y1)
        crossing = straddles & torch.where(y2 > y1, side > 0, side < 0)
        inside = crossing.sum(1) % 2 == 1
        return inside, inside.sum()

    corners = n // 8 + 5
    angle = torch.arange(corners) * (2 * math.pi / corners)
    ring = torch.stack([angle.cos(), angle.sin()], 1) * (0.6 + 0.4 * torch.rand(corners, 1))
    return fn, (grid(n, 2, steps=1024, signed=True), (ring * 1024).round() / 1024)


@case(large=1490, grad=True)
def contextual_loss(n):
    """Style loss that matches every feature position of one image to those of another."""

    def fn(x, y):
        b, c = x.shape[:2]
        xs, ys = x.view(b, c, -1), y.view(b, c, -1)
        dist = (xs**2).sum(1).unsqueeze(2) - 2 * torch.bmm(xs.transpose(1, 2), ys)
        dist = (dist + (ys**2).sum(1, keepdim=True)).clamp(min=0.0)
        relative = dist / (dist.min(dim=2, keepdim=True)[0] + 1e-5)
        w = torch.exp((1 - relative) / 0.5)
        cx = w / w.sum(dim=2, keepdim=True)
        return -torch.log(cx.max(dim=1)[0].mean(dim=1) + 1e-5).mean()

    return fn, (grid(1, 32, 12, n, signed=True), grid(1, 32, 12, n, signed=True))


@case(large=1710, grad=True)
def prototype_episode(n):
    """Many-way few-shot loss from the distance of each query to each class mean."""

    def fn(support, query):
        ways, per_class, d = query.shape
        protos = support.mean(1)
        flat = query.view(ways * per_class, d)
        a = flat.unsqueeze(1).expand(flat.size(0), ways, d)
        b = protos.unsqueeze(0).expand(flat.size(0), ways, d)
        logp = F.log_softmax(-torch.pow(a - b, 2).sum(2), dim=1).view(ways, per_class, -1)
        truth = torch.arange(ways, device=query.device).view(-1, 1, 1).expand(ways, per_class, 1)
        return -logp.gather(2, truth).squeeze().view(-1).mean()

    centre = torch.randn(n, 1, 64) / 8
    return fn, (centre + torch.randn(n, 5, 64) / 8, centre + torch.randn(n, 3, 64) / 8)


@case(large=15800, grad=True)
def layout_stress(n):
    """Stress of a planar graph drawing, with hop counts bounded through a few landmarks."""

    def fn(xy, hops):
        ideal = (hops[:, None, :] + hops[None, :, :]).min(-1).values.to(xy.dtype)
        delta = xy.unsqueeze(0) - xy.unsqueeze(1)
        drawn = torch.sqrt((delta**2).sum(-1) + 1e-4)
        stress = (drawn - ideal) ** 2 / ideal**2
        return torch.triu(stress, diagonal=1).sum() / len(xy)

    return fn, (3 * torch.randn(n, 2), torch.randint(1, 9, (n, 6), dtype=torch.int32))


@case(large=32000)
def coexpression_connectivity(n):
    """Each gene's total and in-module connectivity in a soft-thresholded correlation network."""

    def fn(expression, module):
        z = (expression - expression.mean(1, keepdim=True)) / expression.std(1, keepdim=True)
        adjacency = (z @ z.T / (z.size(1) - 1)).abs() ** 6
        adjacency.fill_diagonal_(0)
        total = adjacency.sum(0)
        within = (adjacency * module.unsqueeze(0).eq(module.unsqueeze(1))).sum(0)
        return total, within

    module = torch.randint(5, (n,))
    return fn, (torch.randn(5, 40)[module] + torch.randn(n, 40), module)


@case(large=16800)
def full_sort_ndcg(n):
    """NDCG at ten after scoring the whole catalogue and hiding items already seen."""

    def fn(users, items, seen, held_out):
        scores = torch.matmul(users, items.transpose(0, 1))
        scores[:, 0] = -math.inf
        rows = torch.arange(len(users), device=users.device).unsqueeze(1)
        scores[rows, seen] = -math.inf
        top = scores.sort(dim=1, descending=True, stable=True).indices[:, :10]
        relevant = torch.zeros_like(scores, dtype=torch.bool).scatter_(1, held_out, True)
        gain = 1 / torch.log2(torch.arange(2, 12, dtype=users.dtype, device=users.device))
        return top, (relevant.gather(1, top) * gain).sum(1) / gain[:3].sum()

    users, items = grid(n, 32, signed=True), grid(2 * n, 32, signed=True)
    return fn, (users, items, torch.randint(2 * n, (n, 12)), torch.randint(1, 2 * n, (n, 3)))


@case(large=10000, grad=True)
def monte_carlo_calls(n):
    """Prices and Greeks of a book of Asian calls that share one set of random paths."""

    def fn(spot, vol, strike, rate, shocks):
        dt = 1 / shocks.size(1)
        sigma = vol[:, None, None]
        log_steps = (rate - 0.5 * sigma**2) * dt + sigma * math.sqrt(dt) * shocks[None]
        paths = spot.view(-1, 1, 1) * torch.exp(torch.cumsum(log_steps, dim=2))
        payoff = F.softplus(paths.mean(dim=2) - strike.unsqueeze(1), beta=20)
        return torch.exp(-rate) * payoff.mean(dim=1)

    book = n // 4
    terms = 0.9 + torch.rand(book) / 5, 0.1 + torch.rand(book) / 3, 0.9 + torch.rand(book) / 5
    return fn, (*terms, torch.tensor(0.03), torch.randn(2 * n, 12))


@case(large=1320)
def music_spectrum(n):
    """Direction-of-arrival pseudo-spectrum on an angle grid, averaged over frequency bins."""

    def fn(noise_space, mics, wavenumber, azimuth, elevation):
        az, el = torch.meshgrid(azimuth, elevation, indexing="ij")
        look = torch.stack([az.cos() * el.cos(), az.sin() * el.cos(), el.sin()], -1)
        lag = look.reshape(-1, 3) @ mics.T
        steer = torch.exp(-1j * wavenumber[:, None, None] * lag[None])
        leak = torch.matmul(steer.conj(), noise_space)
        spectrum = 1 / (leak.abs().pow(2).sum(-1) + 1e-3)
        return spectrum.mean(0).view_as(az)

    noise_space = torch.randn(128, 8, 6, dtype=torch.complex64) / 3
    angles = torch.linspace(-3.1, 3.1, n), torch.linspace(0, 1.5, n // 4)
    return fn, (noise_space, torch.randn(8, 3) / 10, torch.linspace(2, 60, 128), *angles)


@case(large=5500, grad=True)
def arcface_loss(n):
    """Additive angular margin softmax over a very long list of identities."""

    def fn(emb, centres, label):
        cosine = F.linear(F.normalize(emb), F.normalize(centres))
        sine = torch.sqrt((1.0 - cosine.pow(2)).clamp(1e-6, 1))
        phi = cosine * math.cos(0.5) - sine * math.sin(0.5)
        phi = torch.where(cosine > math.cos(math.pi - 0.5), phi, cosine - 0.24)
        hot = torch.zeros_like(cosine)
        hot.scatter_(1, label.view(-1, 1), 1)
        logits = hot * phi + (1.0 - hot) * cosine
        logits *= 30
        return F.cross_entropy(logits, label)

    return fn, (torch.randn(n, 48), torch.randn(8 * n, 48), torch.randint(8 * n, (n,)))


@case(large=43000)
def self_organizing_map(n):
    """One batch update of a Kohonen map, with a neighbourhood around each best unit."""

    def fn(data, units, where):
        tiled = data.unsqueeze(1).repeat(1, units.size(0), 1)
        best = (tiled - units).pow_(2).sum(2).argmin(1)
        apart = (where[best].unsqueeze(1) - where.unsqueeze(0)).pow(2).sum(2)
        pull = torch.exp(-apart.to(data.dtype) / 72)
        move = (pull.unsqueeze(2) * (tiled - units)).mean(0)
        return units + 0.5 * move, best

    where = torch.cartesian_prod(torch.arange(32), torch.arange(32))
    return fn, (grid(n, 16), grid(1024, 16), where)


@case(large=8300, grad=True)
def dense_gat(n):
    """Graph attention that concatenates the features of every pair before masking by edges."""

    def fn(x, weight, attn, edges):
        h = torch.mm(x, weight)
        count = h.size(0)
        adj = torch.eye(count, dtype=x.dtype, device=x.device)
        adj[edges[0], edges[1]] = 1
        pairs = torch.cat([h.repeat(1, count).view(count * count, -1), h.repeat(count, 1)], dim=1)
        e = F.leaky_relu(torch.matmul(pairs.view(count, count, -1), attn).squeeze(2), 0.2)
        e = torch.where(adj > 0, e, -9e15 * torch.ones_like(e))
        return F.elu(torch.matmul(F.softmax(e, dim=1), h))

    x, weight = grid(n, 24, steps=16, signed=True), grid(24, 8, steps=16, signed=True)
    return fn, (x, weight, grid(16, 1, steps=16, signed=True) / 2, torch.randint(n, (2, 6 * n)))


@case(large=1300)
def fuzzy_composition(n):
    """Two rounds of max-min composition towards the transitive closure of a fuzzy relation."""

    def fn(relation):
        for _ in range(2):
            through, _ = torch.min(relation[:, :, None], relation[None, :, :]).max(dim=1)
            relation = torch.max(relation, through)
        return relation

    return fn, (grid(n, n) ** 2,)


@case(large=2900, grad=True)
def upsampled_dice(n):
    """Dice plus cross-entropy on class logits blown up to the full label resolution."""

    def fn(coarse, labels):
        logits = F.interpolate(coarse, size=labels.shape[-2:], mode="bilinear", align_corners=False)
        labels = labels.long()
        probs = logits.softmax(1)
        hot = F.one_hot(labels, coarse.size(1)).permute(0, 3, 1, 2).to(probs.dtype)
        overlap = torch.sum(probs * hot, (0, 2, 3))
        total = torch.sum(probs + hot, (0, 2, 3))
        return 1 - ((2 * overlap + 1) / (total + 1)).mean() + F.cross_entropy(logits, labels)

    return fn, (torch.randn(2, 150, 8, n), torch.randint(150, (2, 64, 8 * n), dtype=torch.uint8))


@case(large=16000, grad=True)
def edge_conv(n):
    """Point-cloud layer that finds twelve neighbours and max-pools an MLP over their offsets."""

    def fn(x, weight):
        b, c, count = x.shape
        inner = -2 * torch.matmul(x.transpose(2, 1), x)
        sq = torch.sum(x**2, dim=1, keepdim=True)
        idx = (sq + inner + sq.transpose(2, 1)).argsort(dim=-1, stable=True)[:, :, :12]
        idx = idx + torch.arange(b, device=x.device).view(-1, 1, 1) * count
        pts = x.transpose(2, 1).contiguous()
        near = pts.view(b * count, c)[idx.reshape(-1)].view(b, count, 12, c)
        own = pts.view(b, count, 1, c).repeat(1, 1, 12, 1)
        feat = torch.cat((near - own, own), dim=3).permute(0, 3, 1, 2)
        return F.leaky_relu(F.conv2d(feat, weight), 0.2).max(dim=-1)[0]

    return fn, (grid(2, 3, n, steps=1024), grid(16, 6, 1, 1, signed=True))


@case(large=6700, grad=True)
def lambda_rank(n):
    """Pairwise logistic ranking loss, each pair weighted by the DCG change of swapping it."""

    def fn(scores, grades):
        ranked, order = scores.sort(descending=True, dim=-1, stable=True)
        truth = torch.gather(grades, 1, order)
        gain = 2.0 ** truth.to(scores.dtype) - 1
        place = torch.arange(scores.size(1), dtype=scores.dtype, device=scores.device)
        discount = 1 / torch.log2(place + 2)
        swap = (gain[:, :, None] - gain[:, None, :]).abs() * (discount[:, None] - discount).abs()
        diffs = (ranked[:, :, None] - ranked[:, None, :]).clamp(min=-50, max=50)
        better = truth[:, :, None] > truth[:, None, :]
        return -(F.logsigmoid(diffs) * swap * better).sum() / better.sum()

    return fn, (2 * grid(8, n, steps=4096, signed=True), torch.randint(5, (8, n)))


@case(large=21000, grad=True)
def multi_similarity(n):
    """Metric-learning loss that mines pairs against each anchor's hardest partner."""

    def fn(emb, labels):
        sim = emb @ emb.T
        same = labels.view(-1, 1) == labels.view(1, -1)
        pos = same & ~torch.eye(len(emb), dtype=torch.bool, device=emb.device)
        worst_pos = sim.masked_fill(~pos, 9).min(1, keepdim=True).values
        worst_neg = sim.masked_fill(same, -9).max(1, keepdim=True).values
        keep_pos = pos & (sim - 0.125 < worst_neg)
        keep_neg = ~same & (sim + 0.125 > worst_pos)
        pull = torch.log1p((torch.exp(-2 * (sim - 0.5)) * keep_pos).sum(1)) / 2
        push = torch.log1p((torch.exp(20 * (sim - 0.5)) * keep_neg).sum(1)) / 20
        return (pull + push).mean()

    return fn, (grid(n, 32, steps=64, signed=True) / 4, torch.randint(n // 4, (n,)))


@case(large=13100, grad=True)
def retention_decay(n):
    """Parallel-form retention: unnormalised scores damped by a per-head power of the gap."""

    def fn(q, k, v):
        heads, length, d = q.shape
        gamma = 1 - 2.0 ** (-5 - torch.arange(heads, dtype=q.dtype, device=q.device))
        t = torch.arange(length, dtype=q.dtype, device=q.device)
        gap = t[:, None] - t[None, :]
        gap = gap.masked_fill(~torch.tril(torch.ones_like(gap)).bool(), float("inf"))
        decay = torch.exp(gap * gamma.log()[:, None, None])
        decay = decay / decay.sum(dim=-1, keepdim=True).sqrt()
        scores = (q @ k.transpose(-1, -2)) * d**-0.5 * decay
        scores = scores / scores.detach().abs().sum(dim=-1, keepdim=True).clamp(min=1)
        return (scores @ v).permute(1, 0, 2).reshape(length, -1)

    return fn, tuple(torch.randn(4, n, 8) for _ in range(3))


@case(large=6000, grad=True)
def total_correlation(n):
    """Minibatch estimate of the total correlation of a VAE's latent code."""

    def fn(mu, logvar, eps):
        b, d = mu.shape
        z = mu + eps * (0.5 * logvar).exp()
        posterior = torch.distributions.Normal(
            mu.view(1, b, d), (0.5 * logvar).exp().view(1, b, d), validate_args=False
        )
        logq = posterior.log_prob(z.view(b, 1, d))
        joint = torch.logsumexp(logq.sum(2), dim=1) - math.log(b)
        marginals = (torch.logsumexp(logq, dim=1) - math.log(b)).sum(1)
        return (joint - marginals).mean()

    return fn, (torch.randn(n, 10), torch.randn(n, 10) / 3 - 1, torch.randn(n, 10))


@case(large=4000, grad=True)
def soft_silhouette(n):
    """Soft rasterisation of flat triangles: a pixel is empty if no face covers it."""

    def fn(tris, target):
        h, w = target.shape
        ys = torch.linspace(0, 1, h, dtype=tris.dtype, device=tris.device)
        xs = torch.linspace(0, 1, w, dtype=tris.dtype, device=tris.device)
        pix = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1).view(-1, 1, 2)
        cover = 1
        for i in range(3):
            a, b = tris[:, i], tris[:, (i + 1) % 3]
            along = F.normalize(b - a, dim=-1)
            rel = pix - a
            cover = cover * torch.sigmoid(
                60 * (along[:, 0] * rel[..., 1] - along[:, 1] * rel[..., 0])
            )
        alpha = (1 - torch.prod(1 - 0.9 * cover, dim=1)).view(h, w)
        return alpha, 1 - (alpha * target).sum() / (alpha + target - alpha * target).sum()

    shape = torch.tensor([[-1.0, -1.0], [1.0, -1.0], [0.0, 1.0]]) + 0.2 * torch.randn(n, 3, 2)
    return fn, (torch.rand(n, 1, 2) + shape * 0.4 / math.sqrt(n), torch.rand(32, n // 4))


@case(large=210000)
def ordinary_kriging(n):
    """Kriged field and its variance on a dense map, from a spherical variogram."""

    def fn(wells, values, sites):
        def gamma(a, b):
            h = torch.norm(a[:, None] - b[None], dim=-1) / 0.25
            return torch.where(h < 1, 1.5 * h - 0.5 * h**3, 1.0) + 0.3

        m = len(wells)
        system = wells.new_ones(m + 1, m + 1)
        system[:m, :m] = gamma(wells, wells)
        system.diagonal().zero_()
        rhs = torch.cat([gamma(sites, wells), sites.new_ones(len(sites), 1)], dim=1)
        weights = rhs @ torch.linalg.inv(system).T
        return (weights[:, :m] * values).sum(1), (weights * rhs).sum(1)

    return fn, (torch.rand(80, 2), torch.randn(80), torch.rand(32 * n, 2))


@case(large=16800, grad=True)
def graph_autoencoder(n):
    """Reconstruct a whole adjacency matrix from inner products, with edges up-weighted."""

    def fn(z, edges):
        count = z.shape[0]
        target = z.new_zeros(count, count)
        target[edges[0], edges[1]] = 1.0
        target = ((target + target.t()) > 0).to(z.dtype)
        ratio = (count * count - target.sum()) / target.sum()
        return F.binary_cross_entropy_with_logits(torch.mm(z, z.t()), target, pos_weight=ratio)

    return fn, (torch.randn(n, 16) / 2, torch.randint(n, (2, 4 * n)))


@case(large=27000)
def anchor_assignment(n):
    """Label anchors by best overlap, and keep every anchor that is the best for some box."""

    def fn(boxes, anchors):
        def area(b):
            return (b[:, 2] - b[:, 0]) * (b[:, 3] - b[:, 1])

        wh = torch.min(boxes[:, None, 2:], anchors[:, 2:]) - torch.max(
            boxes[:, None, :2], anchors[:, :2]
        )
        wh.clamp_(min=0)
        inter = wh.prod(dim=2)
        iou = inter / (area(boxes)[:, None] + area(anchors) - inter)
        best, match = iou.max(dim=0)
        label = torch.full_like(match, -1)
        label[best < 0.25] = 0
        label[best >= 0.5] = 1
        rescued = ((iou == iou.max(dim=1, keepdim=True)[0]) & (iou > 0)).any(dim=0)
        return match, label.masked_fill(rescued, 1), best

    def draw(count):
        corner = grid(count, 2, steps=128)
        return torch.cat([corner, corner + 0.125 + grid(count, 2, steps=32) / 4], 1)

    return fn, (draw(n // 8 + 3), draw(4 * n))


@case(large=5700, grad=True)
def soft_color_histogram(n):
    """Hellinger distance from an image's differentiable 256-bin histograms to a reference."""

    def fn(img, reference):
        bins = reference.size(-1)
        centres = (torch.arange(bins, dtype=img.dtype, device=img.device) + 0.5) / bins
        x = img.flatten(2).unsqueeze(2) - centres.unsqueeze(1)
        x = torch.sigmoid(200 * (x + 0.5 / bins)) - torch.sigmoid(200 * (x - 0.5 / bins))
        hist = x.sum(dim=-1)
        hist = hist / hist.sum(-1, keepdim=True)
        return ((hist + 1e-6).sqrt() - reference.sqrt()).pow(2).sum(-1).mean()

    return fn, (torch.rand(2, 3, 64, n), torch.randn(3, 256).softmax(-1))


@case(large=10000, grad=True)
def linear_blend_skinning(n):
    """Fit a skinned mesh to a long motion clip with a 4x4 matrix per vertex and frame."""

    def fn(rest, skin, bones, centroid, spread):
        frames, joints = bones.shape[:2]
        w = skin.softmax(-1).unsqueeze(0).expand(frames, -1, -1)
        blend = torch.matmul(w, bones.view(frames, joints, 16)).view(frames, -1, 4, 4)
        homo = F.pad(rest, (0, 1), value=1.0).repeat(frames, 1, 1)
        posed = torch.matmul(blend, homo.unsqueeze(-1))[:, :, :3, 0]
        jitter = (posed[1:] - posed[:-1]).pow(2).mean()
        return F.mse_loss(posed.mean(1), centroid) + F.mse_loss(posed.std(1), spread) + jitter

    frames = n // 2
    bones = torch.eye(4) + torch.randn(frames, 8, 4, 4) / 4
    return fn, (
        torch.randn(n, 3),
        torch.randn(n, 8),
        bones,
        torch.randn(frames, 3),
        torch.rand(frames, 3),
    )


@case(large=18500)
def categorical_projection(n):
    """Project shifted return distributions back on to their fixed support with a tent kernel."""

    def fn(next_probs, reward, done):
        atoms = next_probs.size(1)
        support = torch.linspace(-10, 10, atoms, dtype=reward.dtype, device=reward.device)
        moved = reward[:, None] + 0.99 * (~done)[:, None].to(reward.dtype) * support
        moved = moved.clamp(-10, 10).unsqueeze(1).repeat(1, atoms, 1)
        share = (1 - (moved - support.view(1, -1, 1)).abs() / (20 / (atoms - 1))).clamp(0, 1)
        return (share * next_probs.unsqueeze(1)).sum(-1)

    return fn, (torch.randn(n, 201).softmax(1), torch.randn(n), torch.rand(n) < 0.1)


@case(large=906, grad=True)
def relational_angles(n):
    """Distil the angle formed by every triple of samples from a teacher into a student."""

    def fn(student, teacher):
        with torch.no_grad():
            td = F.normalize(teacher.unsqueeze(0) - teacher.unsqueeze(1), p=2, dim=2)
            t_angle = torch.bmm(td, td.transpose(1, 2)).view(-1)
        sd = student.unsqueeze(0) - student.unsqueeze(1)
        sd = sd / (sd.pow(2).sum(2, keepdim=True) + 1e-2).sqrt()
        s_angle = torch.bmm(sd, sd.transpose(1, 2)).view(-1)
        return F.smooth_l1_loss(s_angle, t_angle)

    return fn, (torch.randn(n, 12), torch.randn(n, 24))


@case(large=9700, grad=True)
def stereo_soft_argmin(n):
    """Expected disparity from a cost volume of shifted feature differences, filled in a loop."""

    def fn(left, right, mix):
        b, c, h, w = left.shape
        volume = left.new_zeros(b, c, 12, h, w)
        for d in range(12):
            volume[:, :, d, :, d:] = left[..., d:] - right[..., : w - d]
        cost = F.conv3d(volume**2, mix)
        cost = F.interpolate(cost, [96, 4 * h, 4 * w], mode="trilinear", align_corners=False)
        prob = F.softmax(-cost.squeeze(1), dim=1)
        levels = torch.arange(96, dtype=left.dtype, device=left.device).view(1, -1, 1, 1)
        return torch.sum(prob * levels, 1)

    return fn, (torch.randn(1, 8, 48, n), torch.randn(1, 8, 48, n), torch.rand(1, 8, 1, 1, 1) / 4)


@case(large=11200)
def winding_number(n):
    """Generalised winding number of query points, as a sum of solid angles over mesh faces."""

    def fn(points, verts, faces):
        rel = verts[faces][None] - points[:, None, None]
        length = rel.norm(dim=-1)
        a, b, c = rel.unbind(2)
        la, lb, lc = length.unbind(2)
        top = (a * torch.cross(b, c, dim=-1)).sum(-1)
        bottom = la * lb * lc + (a * b).sum(-1) * lc + (b * c).sum(-1) * la + (c * a).sum(-1) * lb
        return torch.atan2(top, bottom).sum(-1) / (2 * math.pi)

    centres = F.normalize(torch.randn(n, 1, 3), dim=-1)
    verts = (centres + torch.randn(n, 3, 3) / (2 * math.sqrt(n))).view(-1, 3)
    return fn, (torch.rand(n + 7, 3) * 0.6 - 0.3, verts, torch.arange(3 * n).view(n, 3))


@case(large=184000, grad=True)
def volume_render(n):
    """Composite a tiny radiance field along every ray of an image at once."""

    def fn(origin, direction, w1, w2):
        depth = torch.linspace(0.5, 2.5, 96, dtype=w1.dtype, device=w1.device)
        pts = origin[..., None, :] + direction[..., None, :] * depth[:, None]
        enc = [pts]
        for octave in range(2):
            enc += [torch.sin(2**octave * pts), torch.cos(2**octave * pts)]
        raw = F.linear(F.silu(F.linear(torch.cat(enc, -1).reshape(-1, 15), w1)), w2)
        raw = raw.view(len(origin), 96, 4)
        alpha = 1 - torch.exp(-F.softplus(raw[..., 3]) * (2 / 95))
        clear = torch.cumprod(torch.cat([torch.ones_like(alpha[:, :1]), 1 - alpha + 1e-10], -1), -1)
        weights = alpha * clear[:, :-1]
        return (weights[..., None] * raw[..., :3].sigmoid()).sum(-2), (weights * depth).sum(-1)

    rays = torch.randn(n, 3) / 4, F.normalize(torch.randn(n, 3), dim=1)
    return fn, (*rays, torch.randn(32, 15) / 3, torch.randn(4, 32) / 4)


@case(large=8400)
def ray_triangle_depth(n):
    """First hit of each ray, by testing it against every triangle."""

    def fn(origin, direction, tris):
        e1, e2 = tris[:, 1] - tris[:, 0], tris[:, 2] - tris[:, 0]
        d = direction[:, None].expand(-1, len(tris), -1)
        p = torch.linalg.cross(d, e2[None].expand_as(d))
        det = (p * e1).sum(-1)
        s = origin[:, None] - tris[None, :, 0]
        q = torch.linalg.cross(s, e1[None].expand_as(s))
        u, v = (s * p).sum(-1) * det.sign(), (d * q).sum(-1) * det.sign()
        t = (q * e2).sum(-1) / det
        hit = (det != 0) & (u >= 0) & (v >= 0) & (u + v <= det.abs()) & (t > 0)
        t[~hit] = 100.0
        depth, face = t.min(dim=1)
        return depth, torch.where(hit.any(1), face, -1)

    tris = grid(n, 1, 3, steps=32, signed=True) + grid(n, 3, 3, steps=32, signed=True)
    return fn, (grid(2 * n, 3, steps=32, signed=True), grid(2 * n, 3, steps=16, signed=True), tris)


@case(large=32000, grad=True)
def kan_spline_layer(n):
    """A layer with a learned curve on every edge, evaluated for each input-output pair."""

    def fn(x, coef, base):
        knots = torch.linspace(-2, 2, coef.size(-1), dtype=x.dtype, device=x.device)
        bumps = torch.exp(-(((x[..., None] - knots) / 0.6) ** 2))
        per_edge = (bumps[:, None] * coef[None]).sum(-1) + base * F.silu(x)[:, None, :]
        usage = per_edge.pow(2).mean(0).sqrt()
        return per_edge.sum(2), usage.sum()

    return fn, (torch.randn(n, 64), torch.randn(64, 64, 8) / 8, torch.randn(64, 64) / 8)


@case(large=21000)
def linear_cka(n):
    """Unbiased centred kernel alignment between two layers' activations."""

    def fn(x, y):
        def hsic(k, m):
            count = k.shape[0]
            k, m = k.clone().fill_diagonal_(0), m.clone().fill_diagonal_(0)
            value = (k * m).sum() + k.sum() * m.sum() / ((count - 1) * (count - 2))
            value -= 2 * torch.dot(k.sum(0), m.sum(1)) / (count - 2)
            return value / (count * (count - 3))

        kx, ky = x @ x.t(), y @ y.t()
        return hsic(kx, ky) / torch.sqrt(hsic(kx, kx) * hsic(ky, ky))

    x = torch.randn(n, 32)
    return fn, (x, torch.tanh(x @ torch.randn(32, 48) / 6))


@case(large=3400)
def neural_cf_all_items(n):
    """Run a small MLP on every user-item pair and keep each user's best score and item."""

    def fn(user_emb, item_emb, w1, b1, w2):
        users = torch.arange(len(user_emb), device=w1.device).repeat_interleave(len(item_emb))
        items = torch.arange(len(item_emb), device=w1.device).repeat(len(user_emb))
        u, i = F.embedding(users, user_emb), F.embedding(items, item_emb)
        hidden = F.relu(F.linear(torch.cat([u, i], dim=-1), w1, b1), inplace=True)
        logit = F.linear(torch.cat([hidden, u * i], dim=-1), w2).view(len(user_emb), -1)
        best, item = logit.max(1)
        return torch.sigmoid(best / 8), item

    shapes = (n, 16), (2 * n, 16), (16, 32), (16,), (1, 32)
    return fn, tuple(grid(*shape, steps=16, signed=True) for shape in shapes)


@case(large=2340)
def als_normal_equations(n):
    """Solve every user's ridge problem, summing one outer product per rating."""

    def fn(items, rating, user_id, item_id):
        v = items[item_id]
        rank = v.size(1)
        outer = v.unsqueeze(2) * v.unsqueeze(1)
        gram = v.new_zeros(n, rank, rank).index_add_(0, user_id, outer)
        gram += torch.eye(rank, dtype=v.dtype, device=v.device)
        rhs = v.new_zeros(n, rank).index_add_(0, user_id, v * rating[:, None])
        return torch.linalg.solve(gram, rhs.unsqueeze(-1)).squeeze(-1)

    ids = torch.randint(n, (2, 400 * n))
    return fn, (torch.randn(n, 48) / 7, 1 + 4 * torch.rand(400 * n), ids[0], ids[1])


@case(large=11200, grad=True)
def sph_density(n):
    """Particle densities from a compact kernel, then the pressure force that they give."""

    def fn(pos, mass):
        h = 0.25
        r = pos[:, None, :] - pos[None, :, :]
        room = torch.relu(h * h - r.pow(2).sum(-1))
        rho = (mass * room**3).sum(1) * (315 / (64 * math.pi * h**9))
        term = 2.0 * (rho - 0.5) / rho**2
        slope = -945 / (32 * math.pi * h**9) * room.unsqueeze(-1) ** 2 * r
        acc = -torch.sum((mass * (term[:, None] + term[None, :])).unsqueeze(-1) * slope, dim=1)
        return rho, acc

    return fn, (torch.rand(n, 3) * 0.7, (0.5 + torch.rand(n)) / n)


@case(large=6300, grad=True)
def distillation_kl(n):
    """Temperature-scaled KL from a teacher's to a student's vocabulary logits, padding masked."""

    def fn(student_h, student_head, teacher_h, teacher_head, mask):
        s = F.linear(student_h, student_head) / 2.0
        with torch.no_grad():
            t = F.linear(teacher_h, teacher_head) / 2.0
        kl = F.kl_div(F.log_softmax(s, -1), F.softmax(t, -1), reduction="none").sum(-1)
        return 4.0 * (kl * mask).sum() / mask.sum()

    student = torch.randn(2, n, 24), torch.randn(4 * n, 24) / 4
    teacher = torch.randn(2, n, 32), torch.randn(4 * n, 32) / 4
    return fn, (*student, *teacher, torch.rand(2, n) < 0.8)


@case(large=68000, grad=True)
def s4_kernel(n):
    """Convolution kernel of a diagonal state-space layer through its Vandermonde matrix."""

    def fn(log_dt, log_decay, freq, c):
        a = -torch.exp(log_decay) + 1j * freq
        dta = a * torch.exp(log_dt).unsqueeze(-1)
        weights = torch.view_as_complex(c) * (torch.exp(dta) - 1.0) / a
        powers = dta.unsqueeze(-1) * torch.arange(n, device=c.device)
        return 2 * torch.einsum("hm,hml->hl", weights, torch.exp(powers)).real

    modes = torch.randn(64, 64) / 4 - 0.7, 6 * torch.rand(64, 64)
    return fn, (-3 - 2 * torch.rand(64), *modes, torch.randn(64, 64, 2))


@case(large=1790)
def grey_dilation(n):
    """Morphological closing of an image with a wide, non-flat structuring element."""

    def fn(img, element):
        k = element.size(0)
        pad = [k // 2] * 4
        windows = F.pad(img, pad, value=-1e4).unfold(2, k, 1).unfold(3, k, 1)
        grown, _ = torch.max(windows + element.flip((0, 1)), 4)
        grown, _ = torch.max(grown, 4)
        windows = F.pad(grown, pad, value=1e4).unfold(2, k, 1).unfold(3, k, 1)
        return (windows - element).amin(dim=(-2, -1))

    return fn, (grid(1, 1, n, n + 3), -grid(25, 25) / 4)
