"""The paper's network as PyTorch is usually written. It is shown for scale, and never judged."""

from itertools import pairwise

import torch
from torch import nn


def fit(sizes, bags, labels, rate, decay, pull, batch=10):
    """One pass, with sparse gradients for the first layer and both penalties in one fused call."""
    table = nn.EmbeddingBag(*sizes[:2], mode="sum", sparse=True, include_last_offset=True)
    stack = nn.Sequential()
    for shape in pairwise(sizes[1:]):
        stack.extend([nn.ReLU(), nn.Dropout(0.5), nn.Linear(*shape)])
    bias = nn.Parameter(torch.zeros(sizes[1]))
    nn.init.normal_(table.weight, std=0.1)
    weights = [table.weight, bias, *stack.parameters()]
    centres = [weight.detach() * pull / (decay + pull) for weight in weights]
    optimizer = torch.optim.SGD(weights, rate, foreach=True)
    ids, offsets, targets = (torch.tensor(x).long() for x in (bags.indices, bags.indptr, labels))
    for start in range(0, len(labels), batch):
        bounds = offsets[start : start + batch + 1]
        logits = stack(table(ids[bounds[0] : bounds[-1]], bounds - bounds[0]) + bias)
        nn.functional.cross_entropy(logits, targets[start : start + batch]).backward()
        with torch.no_grad():
            torch._foreach_lerp_(weights, centres, 2 * rate * (decay + pull))
        optimizer.step()
        optimizer.zero_grad()
