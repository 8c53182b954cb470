"""The word-order network in PyTorch, with the same loss, dropout and kinds of optimiser as ours.

Gradients are written out, and most steps work in place. A batch has texts of nearly one length,
laid out position by position, so that there is almost no padding and the convolution is three
plain matrix products. A second thread reads each shard once, and prepares the batches ahead.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import torch

from weibo_weak.network.bags import Bags
from weibo_weak.training.shards import Shards

BATCHES = (128, 256, 512, 1024, 2048)
_DROPOUT, _EMOTICON_WEIGHT, _DENSE_RATE = 0.1, 0.25, 0.006
_GATES = np.outer([1.0, 0.5, 1.3, 0.4, 0.7], [1.0, -0.5, 0.6, 0.7]).ravel()
_relu_backward = torch.ops.aten.threshold_backward.grad_input


class Step(NamedTuple):
    """One batch. `real` marks the tokens that are no padding, and is None if all are."""

    rows: torch.Tensor
    ids: torch.Tensor
    offsets: torch.Tensor
    states: torch.Tensor
    # The distinct ids, and for each of them a bag of the tokens that have it.
    distinct: torch.Tensor
    tokens: torch.Tensor
    token_offsets: torch.Tensor
    sizes: torch.Tensor
    real: torch.Tensor | None


def _linear(inputs, weights):
    """`inputs @ weights.T`. On AMD processors oneDNN takes half the time of the usual MKL."""
    if torch.backends.mkldnn.is_available():
        return torch.ops.mkldnn._linear_pointwise(inputs, weights, None, "none", [], "")
    return inputs @ weights.T


def batches(texts, rows, size, random, dropout):
    """The `rows` of `texts` in batches of similar lengths, in random order."""
    rows, sizes = random.permutation(rows), texts.sizes
    rows = rows[np.argsort(sizes[rows].astype(np.int16), kind="stable")]
    lengths, groups, start = sizes[rows], [], 0
    while start < len(rows):  # The few longest texts get smaller batches, rather than padding.
        stop = min(start + size, np.searchsorted(lengths, lengths[start] * 5 // 4 + 4))
        groups.append(rows[start:stop])
        start = stop
    # One more token, without features, is the padding.
    bags = Bags(texts.features.ids, np.append(texts.features.offsets, len(texts.features.ids)))
    states, grids = np.append(texts.states, np.uint8(0)), []
    for group in groups:
        position = np.arange(max(1, sizes[group[-1]]))[:, None]
        grids.append(np.where(position < sizes[group], texts.offsets[group] + position, -1).ravel())
    tokens = np.concatenate(grids)
    bags, steps, first = bags.take(tokens % bags.rows), [], 0
    for group, grid in zip(groups, grids, strict=True):
        own, first = bags.between(first, first + len(grid)), first + len(grid)
        own = own.only(random.random(len(own.ids), np.float32) >= dropout)
        pairs = np.sort(own.ids.astype(np.int64) << 32 | own.owners())
        ids = pairs >> 32
        starts = np.flatnonzero(np.diff(ids, prepend=-1))
        arrays = [
            *(group, own.ids, own.offsets.astype(np.int32), states[grid].astype(np.int64)),
            *(ids[starts], pairs & 0xFFFFFFFF, starts),
            np.maximum(sizes[group], 1).astype(np.float32)[:, None],
        ]
        real = torch.from_numpy((grid >= 0).astype(np.float32))[:, None]
        steps.append(Step(*map(torch.from_numpy, arrays), real if grid.min() < 0 else None))
    return [steps[number] for number in random.permutation(len(steps))]


class Network:
    """Adagrad, row by row, for the embeddings; fused Adam on one flat tensor for the rest."""

    def __init__(self, features, width, classes, outputs):
        torch.manual_seed(0)
        self.embedding = torch.empty(features, width).normal_(std=0.03)
        self.squares, self.classes = torch.full([features], 0.01), classes
        parts = [
            torch.tensor(_GATES, dtype=torch.float32)[:, None].repeat(1, width),
            torch.randn(3, width, width) * (3 * width) ** -0.5,
            torch.randn(3 * width, 3 * width) * (3 * width) ** -0.5,
            torch.randn(outputs, 6 * width) * (6 * width) ** -0.5,
        ]
        flat = torch.cat([part.ravel() for part in parts])
        flat.grad = torch.zeros_like(flat)
        self.weights, self.gradients = (
            [
                piece.view_as(part)
                for piece, part in zip(whole.split([p.numel() for p in parts]), parts, strict=True)
            ]
            for whole in (flat, flat.grad)
        )
        self.adam = torch.optim.Adam([flat], eps=1e-6, fused=True)

    def forward(self, step):
        """What the head reads, and what the backward pass needs."""
        (gates, filters, hidden, _), count = self.weights, len(step.rows)
        sums = torch.embedding_bag(
            self.embedding, step.ids, step.offsets, include_last_offset=True
        )[0]
        own_gates = gates.index_select(0, step.states)
        vectors = sums * own_gates
        units = vectors @ filters[1]
        units[:-count].addmm_(vectors[count:], filters[0])
        units[count:].addmm_(vectors[:-count], filters[2])
        units.relu_()
        if step.real is not None:
            units *= step.real
        by_position = -1, count, vectors.shape[1]
        mixed = (vectors + units).view(by_position)
        highest = mixed.amax(0).relu_()
        total = vectors.view(by_position).sum(0) * step.sizes.rsqrt()
        pooled = torch.cat([total, mixed.sum(0) / step.sizes, highest], 1)
        summary = torch.cat([pooled, (pooled @ hidden).relu_()], 1)
        return summary, (sums, own_gates, vectors, units, mixed, highest)

    def learn(self, step, targets, rate, dense_rate):
        """`targets` are the classes' probabilities and weight, and the same for the emoticons."""
        summary, (sums, own_gates, vectors, units, mixed, highest) = self.forward(step)
        (_, filters, hidden, head), count = self.weights, len(step.rows)
        of_gates, of_filters, of_hidden, of_head = self.gradients
        back = torch.zeros_like(summary)
        for outputs, (places, wanted, weight) in zip(
            (slice(self.classes), slice(self.classes, None)), targets, strict=True
        ):
            errors = _linear(summary, head[outputs]).softmax(1).mul_(weight)
            errors.view(-1).index_add_(0, places, wanted, alpha=-1)
            of_head[outputs] = _linear(errors.T, summary.T)
            back += _linear(errors, head[outputs].T)
        (pooled, active), (of_pooled, of_active) = summary.chunk(2, 1), back.chunk(2, 1)
        _relu_backward(of_active, active, 0, grad_input=of_active)
        torch.mm(pooled.T, of_active, out=of_hidden)
        of_total, of_mean, of_highest = of_pooled.addmm(of_active, hidden.T).chunk(3, 1)

        of_mixed = torch.addcmul(of_mean / step.sizes, mixed.eq_(highest), of_highest, out=mixed)
        of_units = _relu_backward(of_mixed.view_as(units), units, 0, grad_input=units)
        by_token = of_mixed.add_(of_total * step.sizes.rsqrt()).view_as(units)
        now, earlier, later = slice(None), slice(-count), slice(count, None)
        for tap, (source, target) in enumerate([(later, earlier), (now, now), (earlier, later)]):
            torch.mm(vectors[source].T, of_units[target], out=of_filters[tap])
            by_token[source].addmm_(of_units[target], filters[tap].T)
        of_gates.zero_().index_add_(0, step.states, sums.mul_(by_token))
        by_token *= own_gates

        # This took a third of the time of a sparse product, or of index_add_ for every token.
        moves = torch.embedding_bag(by_token, step.tokens, step.token_offsets)[0]
        energy = torch.linalg.vector_norm(moves, dim=1).square_().div_(moves.shape[1])
        self.squares[step.distinct] = energy.add_(self.squares.index_select(0, step.distinct))
        self.embedding.index_add_(
            0, step.distinct, moves.mul_(energy.rsqrt_().mul_(-rate)[:, None])
        )
        self.adam.param_groups[0]["lr"] = dense_rate
        self.adam.step()


def _targets(bags, shares, outputs, steps):
    """For each step: the flat places of its targets, their shares, and each row's sum of those."""
    rows, first = np.concatenate([step.rows.numpy() for step in steps]), 0
    entries = Bags(np.arange(len(bags.ids), dtype=np.int32), bags.offsets).take(rows)
    for step in steps:
        own, first = entries.between(first, first + len(step.rows)), first + len(step.rows)
        owners, wanted = own.owners(), shares[own.ids]
        weights = np.bincount(owners, wanted, own.rows).astype(np.float32)[:, None]
        yield tuple(map(torch.from_numpy, (owners * outputs + bags.ids[own.ids], wanted, weights)))


@torch.inference_mode()
def pretrain(folder, out, settings, held_back, epochs, batch, threads):
    """Save the weights in `out`, and return the accuracy on the first `held_back` rows."""
    torch.set_num_threads(threads)
    faster = max(1, batch / 512) ** 0.5  # Large batches learn as much only at higher rates.
    shards = Shards(folder).without("features")
    read, classes = cache(shards.read), len(shards.classes)
    known = min(settings.emoticons, len(shards.emoticons))
    turns = list(product(range(epochs), range(shards.count)))

    def prepare(turn):
        rows, first = read(turn[1]), 0 if turn[1] else held_back
        emoticons = rows.emoticons.only(rows.emoticons.ids < known)
        labels = Bags.of_one(rows.labels).only(rows.labels >= 0)
        useful = first + np.flatnonzero((labels.sizes + emoticons.sizes)[first:])
        steps = batches(rows.sequences, useful, batch, np.random.default_rng(turn), _DROPOUT)
        heads = [
            (labels, np.ones(len(labels.ids), np.float32), classes),
            (emoticons, (_EMOTICON_WEIGHT * emoticons.even_shares()).astype(np.float32), known),
        ]
        return list(zip(steps, *(_targets(*head, steps) for head in heads), strict=True))

    with ThreadPoolExecutor(1) as pool:
        prepared = pool.map(prepare, turns)
        network = Network(shards.details.features, settings.width, classes, classes + known)
        for done, steps in enumerate(prepared):
            for number, (step, *targets) in enumerate(steps):
                left = faster * (1 - (done + number / len(steps)) / len(turns))
                network.learn(step, targets, settings.rate * left, _DENSE_RATE * left)
    rows = read(0)
    network.embedding *= 1 - _DROPOUT
    out.mkdir(exist_ok=True)
    torch.save([network.embedding, *network.weights], out / "weights.pt")
    checked, right = np.flatnonzero(rows.labels[:held_back] >= 0), 0
    for step in batches(rows.sequences, checked, 512, np.random.default_rng(0), 0):
        logits = network.forward(step)[0] @ network.weights[-1][:classes].T
        right += (logits.argmax(1).numpy() == rows.labels[step.rows.numpy()]).sum()
    return right / len(checked)
