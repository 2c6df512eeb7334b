#!/usr/bin/env python3
"""Derive the polynomials of src, and print them as Rust. Needs mpmath."""

import struct
from collections.abc import Callable

from mpmath import mp, mpf  # type: ignore[import-untyped]

mp.dps = 50
Function = Callable[[mpf], mpf]


def to_float(x: mpf) -> float:
    return float(struct.unpack("f", struct.pack("f", float(x)))[0])


def shortest(x: float) -> str:
    """The fewest digits that give this float."""
    return next(text for digits in range(1, 10) if to_float(mpf(text := f"{x:.{digits}g}")) == x)


def fit(name: str, f: Function, weight: Function, low: float, high: float, terms: int) -> None:
    """Minimise the weighted squared error at Chebyshev's nodes, which comes close to minimax.

    Coefficients are rounded to floats one at a time, so that the later ones make up for it.
    """
    nodes = [(high + low + (high - low) * mp.cospi(mpf(2 * i + 1) / 400)) / 2 for i in range(200)]
    found: list[float] = []

    def residue(x: mpf) -> mpf:
        return (f(x) - sum(c * x**i for i, c in enumerate(found))) * weight(x)

    for first in range(terms):
        basis = mp.matrix([[x**i * weight(x) for i in range(first, terms)] for x in nodes])
        found.append(to_float(mp.lu_solve(basis, mp.matrix([residue(x) for x in nodes]))[0]))
    error = mp.log(max(abs(residue(x)) for x in nodes), 2)
    print(f"// Relative error 2^{float(error):.1f}.")
    print(f"const {name}: &[f32] = &[{', '.join(map(shortest, found))}];")


def odd(name: str, f: Function, limit: float, terms: int) -> None:
    """f(x) = x + x^3 P(x^2)."""
    fit(name, lambda z: (f(z**0.5) / z**0.5 - 1) / z, lambda z: z**1.5 / f(z**0.5), 0, limit**2, terms)


def scaled_erfc(u: mpf) -> mpf:
    x = 4 * (1 + u) / (1 - u)
    return mp.erfc(x) * mp.exp(x * x) * (x + 4)


def main() -> None:
    fit("EXP", lambda x: (mp.expm1(x) - x) / x**2, lambda x: x**2 / mp.exp(x), -0.347, 0.347, 5)
    fit("LOG", lambda x: (mp.log1p(x) - x) / x**2, lambda x: x**2 / mp.log1p(x), -0.293, 0.4143, 10)
    fit(
        "ATANH",
        lambda z: 2 * (mp.atanh(z**0.5) / z**0.5 - 1 - z / 3) / z**2,
        lambda z: z**2 / 2,
        0,
        0.1716**2,
        3,
    )
    odd("SIN", mp.sin, 0.795, 4)
    fit("COS", lambda z: (mp.cos(z**0.5) - 1 + z / 2) / z**2, lambda z: z**2, 0, 0.795**2, 3)
    odd("TANH", mp.tanh, 1, 7)
    odd("ATAN", mp.atan, 1, 9)
    erfc = reversed(mp.chebyfit(scaled_erfc, [-1, mpf("21.5") / mpf("29.5")], 26))
    print(f"const ERFC: [Pair; 26] = [{', '.join(f'Pair::new({float(c)}, {float(c - float(c))})' for c in erfc)}];")


if __name__ == "__main__":
    main()
