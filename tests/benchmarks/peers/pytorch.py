"""The paper's network in PyTorch, with both L2 penalties.

Gradients are written out, since autograd and an optimiser cost more than the arithmetic at batch
10. The dense layers decay in one `lerp_` over a flat buffer. The first layer is a centre plus a
scale times an offset, so a step touches only the rows of the words present, and its decay is exact.
"""

from itertools import pairwise, product

import numpy as np
import torch
from torch.nn.functional import embedding_bag

BATCHES = (128, 256, 512, 1024, 2048)
_BLOCK_ROWS = 2048
_relu_backward = torch.ops.aten.threshold_backward.default


def random_weights(sizes):
    """The first layer's table, and all other weights as one flat tensor."""
    torch.manual_seed(0)
    rest = [torch.zeros(sizes[1])]
    for inputs, outputs in pairwise(sizes[1:]):
        rest += [torch.randn(inputs * outputs) * inputs**-0.5, torch.zeros(outputs)]
    return torch.randn(sizes[0], sizes[1]) * 0.1, torch.cat(rest)


class Network:
    """Equally wide ReLU layers with dropout 0.5. Rows come as SciPy CSR matrices."""

    def __init__(self, sizes, start, decay, pull=0.0):
        self.penalty, self.scale, self.classes = decay + pull, 1.0, sizes[-1]
        table, flat = start
        share = pull / self.penalty
        self.centre = table * share if pull else None
        self.offset, self.flat, self.flat_centre = table * (1 - share), flat.clone(), flat * share
        shapes = list(pairwise(sizes[1:]))
        lengths = [length for rows, width in shapes for length in (rows * width, width)]
        self.bias, *pieces = self.flat.split([sizes[1], *lengths])
        matrices = [piece.view(shape) for piece, shape in zip(pieces[::2], shapes, strict=True)]
        self.layers = [(m, m.T, bias) for m, bias in zip(matrices, pieces[1::2], strict=True)]
        self.random = np.random.default_rng(0)

    def weights(self):
        table = self.offset * self.scale
        return table if self.centre is None else table + self.centre, self.flat.clone()

    @torch.inference_mode()
    def accuracy(self, bags, labels):
        values = _sums(self.weights()[0], *_tensors(bags)) + self.bias
        for matrix, _, bias in self.layers:
            values = torch.addmm(bias, values.relu_(), matrix)
        return float((values.argmax(1).numpy() == labels).mean())

    @torch.inference_mode()
    def fit(self, bags, labels, batch, rate):
        """One pass over the rows in order."""
        block = max(1, _BLOCK_ROWS // batch) * batch
        for start in range(0, len(labels), block):
            rows = slice(start, start + block)
            for step in self._batches(bags[rows], labels[rows], batch):
                self._step(rate, *step)
            if self.scale < 1e-3:
                self.offset *= self.scale
                self.scale = 1.0

    def _batches(self, bags, labels, batch):
        """Whatever does not depend on the changing weights is computed for many steps at once."""
        ids, offsets = _tensors(bags)
        rows, width = len(labels), len(self.bias)
        bits = np.frombuffer(self.random.bytes(len(self.layers) * rows * width // 8 + 1), np.uint8)
        kept = np.unpackbits(bits, count=len(self.layers) * rows * width) * np.uint8(2)
        masks = torch.from_numpy(kept).float().view(-1, rows, width)
        counts = np.diff(bags.indptr[[*range(0, rows, batch), rows]]).tolist()
        positions = torch.arange(rows)
        owners = (positions % batch).repeat_interleave(offsets.diff())
        centres = [None] * len(counts)
        if self.centre is not None:
            centres = _sums(self.centre, ids, offsets).split(batch)
        return zip(
            ids.split(counts),
            (offsets[:-1] - offsets[positions // batch * batch]).split(batch),
            torch.stack([ids, owners]).split(counts, dim=1),
            torch.ones(len(ids)).split(counts),
            torch.eye(self.classes)[torch.from_numpy(labels.astype(np.int64))].split(batch),
            centres,
            *(mask.split(batch) for mask in masks),
            strict=True,
        )

    def _step(self, rate, ids, offsets, places, ones, targets, centre, *masks):
        sums = torch.embedding_bag(self.offset, ids, offsets)[0]
        values = torch.add(self.bias, sums, alpha=self.scale)
        if centre is not None:
            values += centre
        inputs = []
        for (matrix, _, bias), mask in zip(self.layers, masks, strict=True):
            inputs.append(values.relu_().mul_(mask))
            values = torch.addmm(bias, values, matrix)
        # Each error lacks the factor 2 of the dropout that it passed, which the step makes up.
        errors = [values.softmax(1).sub_(targets)]
        for (_, transposed, _), active in zip(self.layers[::-1], inputs[::-1], strict=True):
            errors.append(_relu_backward(errors[-1].mm(transposed), active, 0))
        shrink, step = 2 * rate * self.penalty, -rate / len(targets)
        self.flat.lerp_(self.flat_centre, shrink)
        self.scale *= 1 - shrink
        *later, first = errors
        for (matrix, _, bias), active, error in zip(
            self.layers[::-1], inputs[::-1], later, strict=True
        ):
            matrix.addmm_(active.T, error, alpha=step)
            bias.add_(error.sum(0), alpha=step)
            step *= 2
        self.bias.add_(first.sum(0), alpha=step)
        # A sparse product beat index_add_, scatter_add_ and sparse gradients at most sizes.
        shape = len(self.offset), len(targets)
        bags = torch.sparse_coo_tensor(places, ones, shape, check_invariants=False)
        self.offset.addmm_(bags, first, alpha=step / self.scale)


def scaled_rate(rate, usual_batch, batch):
    """A larger batch takes a larger step, up to where training stops being stable."""
    return min(rate * batch / usual_batch, 0.5)


def pretrain(bags, labels, dev, settings, batch):
    """The weights of the epoch that does best on dev."""
    sizes = [bags.shape[1], *settings.hidden, 2]
    network = Network(sizes, random_weights(sizes), settings.decay)
    rate = scaled_rate(settings.rate, settings.batch, batch)
    return sizes, _best_epoch(network, (bags, labels), dev, settings, batch, rate)[1]


def finetune(sizes, start, train, dev, settings, candidate):
    """The best dev accuracy of one candidate, and its weights."""
    rate, decay, pull = candidate
    network = Network(sizes, start, decay, pull)
    return _best_epoch(network, train, dev, settings, settings.batch, rate)


def candidates(settings):
    return list(product(settings.rates, settings.decays, settings.pulls))


def _best_epoch(network, train, dev, settings, batch, rate):
    (bags, labels), best, last = train, (-1, None), 0
    for epoch in range(settings.epochs):
        order = np.random.default_rng(epoch).permutation(len(labels))
        network.fit(bags[order], labels[order], batch, rate)
        accuracy = network.accuracy(*dev)
        if accuracy > best[0]:
            best = accuracy, network.weights()
        rate, last = rate * (settings.slowdown if accuracy < last else 1), accuracy
    return best


def _tensors(bags):
    return (torch.from_numpy(array.astype(np.int64)) for array in (bags.indices, bags.indptr))


def _sums(table, ids, offsets):
    return embedding_bag(ids, table, offsets[:-1], mode="sum")
