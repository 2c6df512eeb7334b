#!/usr/bin/env python3
"""Read lines of `FUNCTION TYPE RESULT ARGUMENT...`, and print the worst error in ulp for each run
of lines with the same function and type. The accuracy test drives this. Needs mpmath."""

import math
import sys
from collections.abc import Callable
from itertools import groupby

from mpmath import mp, mpf  # type: ignore[import-untyped]

mp.prec = 100

# Significant bits, and the least and the greatest exponent as frexp gives them.
TYPES = {"half": (11, -13, 16), "float": (24, -125, 128), "double": (53, -1021, 1024)}


def root(x: mpf, n: mpf) -> mpf:
    return -((-x) ** (1 / n)) if x < 0 and n % 2 else x ** (1 / n)


def bounded(function: Callable[[mpf], mpf]) -> Callable[[mpf], mpf]:
    """For a function that has reached its limit, in any type, long before mpmath gets slow."""
    return lambda x: function(max(mpf(-2000), min(mpf(2000), x)))


EXACT: dict[str, Callable[..., mpf]] = {
    **{name: bounded(getattr(mp, name)) for name in ["cosh", "erf", "erfc", "exp", "expm1", "sinh", "tanh"]},
    "acospi": lambda x: mp.acos(x) / mp.pi,
    "asinpi": lambda x: mp.asin(x) / mp.pi,
    "atanpi": lambda x: mp.atan(x) / mp.pi,
    "atan2pi": lambda y, x: mp.atan2(y, x) / mp.pi,
    "cbrt": lambda x: root(x, mpf(3)),
    "exp2": bounded(lambda x: 2**x),
    "exp10": bounded(lambda x: 10**x),
    "lgamma": lambda x: mp.loggamma(x).real,
    "log2": lambda x: mp.log(x, 2),
    "pow": mp.power,
    "pown": mp.power,
    "powr": lambda x, y: x**y if x > 0 else mp.nan,
    "rootn": root,
    "rsqrt": lambda x: 1 / mp.sqrt(x),
    "tanpi": lambda x: mp.sinpi(x) / mp.cospi(x),
    "tgamma": mp.gamma,
}


def error(name: str, kind: str, result: float, *args: float) -> float:
    try:
        exact = (EXACT.get(name) or getattr(mp, name))(*map(mpf, args))
    except (ValueError, ZeroDivisionError):
        # A pole.
        return math.inf if math.isfinite(result) else 0
    if exact.imag or mp.isnan(exact) or math.isnan(result):
        return 0 if math.isnan(result) and (exact.imag or mp.isnan(exact)) else math.inf
    bits, least, greatest = TYPES[kind]
    limit = mp.ldexp(1, greatest)
    found, exact = (max(-limit, min(limit, x)) for x in (mpf(result), exact.real))
    exponent = max(mp.frexp(exact)[1], least) if exact else least
    return float(mp.ldexp(abs(found - exact), bits - exponent))


def main() -> None:
    for (name, kind), rows in groupby(map(str.split, sys.stdin), key=lambda row: row[:2]):
        print(max(error(name, kind, *map(float, row[2:])) for row in rows))


if __name__ == "__main__":
    main()
