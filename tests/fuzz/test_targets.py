"""Keeps the fuzzer's targets working, on their seeds and on a few changes to them."""

import random

import pytest

from .targets import LONG, SEEDS, lengthened


@pytest.mark.parametrize("target", SEEDS, ids=lambda target: target.__name__)
def test_no_change_to_a_seed_makes_a_parser_raise(target):
    rng = random.Random(1)
    for seed in SEEDS[target]:
        target(lengthened(seed))
        for _ in range(100):
            start = rng.randrange(len(seed))
            target(
                seed[:start]
                + rng.randbytes(rng.randrange(3))
                + seed[start + rng.randrange(3) :]
            )


def test_an_input_can_ask_to_be_made_long():
    assert lengthened(b"a~bc~d") == b"a" + b"bc" * (LONG // 2) + b"d"
