"""Relaxes a grid, then reduces, scans and sorts it, in dpnp. NumPy checks the results."""

from typing import Any

import dpnp
import numpy as np


def compute(xp: Any, start: np.ndarray) -> list[Any]:
    grid = xp.array(start)
    for _ in range(20):
        grid[1:-1, 1:-1] = 0.25 * (grid[2:, 1:-1] + grid[:-2, 1:-1] + grid[1:-1, 2:] + grid[1:-1, :-2])
    return [xp.sum(xp.exp(-grid), axis=1), xp.cumsum(grid[7]), xp.sort(grid[:64].ravel())]


start = np.random.default_rng(1).random((1024, 1024), np.float32)
for got, expected in zip(compute(dpnp, start), compute(np, start), strict=True):
    np.testing.assert_allclose(dpnp.asnumpy(got), expected, rtol=1e-3)
