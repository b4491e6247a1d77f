"""A task that needs no download: does the token 1 come before the token 2?"""

import torch

VOCABULARY = 16
LENGTH = 12
SIZES = {"train": 2048, "validation": 512, "test": 1024}


def make_split(name: str) -> tuple[torch.Tensor, torch.Tensor]:
    """The same examples for every run, whatever its seed."""
    draws = torch.Generator().manual_seed(list(SIZES).index(name))
    tokens = torch.randint(3, VOCABULARY, (SIZES[name], LENGTH), generator=draws)
    places = torch.rand(SIZES[name], LENGTH, generator=draws).argsort()[:, :2]
    tokens.scatter_(1, places, torch.tensor([1, 2]).expand(SIZES[name], 2))
    return tokens, (places[:, 0] < places[:, 1]).long()
