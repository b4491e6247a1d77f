"""Losses as users write them."""

import torch
import torch.nn.functional as F


def focal(logits, labels, gamma=2.0):
    loss = F.cross_entropy(logits, labels, reduction="none")
    return (1 - torch.exp(-loss)) ** gamma * loss


def smoothed(scores, targets):
    return F.cross_entropy(scores, targets, label_smoothing=0.2)


def small_state(hidden, weight=0.5):
    return weight * hidden.square().mean()


def plain(logits, labels):
    return F.cross_entropy(logits, labels)


def squared_error(outputs, targets):
    return F.mse_loss(outputs, targets, reduction="none")


def binary(logits, labels):
    return F.binary_cross_entropy_with_logits(logits, labels)


def cosine_error(vectors, scores):
    return F.mse_loss(F.cosine_similarity(vectors[:, 0], vectors[:, 1]), scores[:, 0])


def weighted(logits, labels):
    return F.cross_entropy(logits, labels, weight=torch.tensor([1.0, 1.0, 1.2]))


def summed(logits, labels):
    return F.cross_entropy(logits, labels, reduction="sum")


def balanced_use(logits, labels):
    return F.cross_entropy(logits - 0.01 * logits.mean(0), labels, reduction="none")


def noisy(logits, labels):
    return F.cross_entropy(F.dropout(logits, 0.1), labels)
