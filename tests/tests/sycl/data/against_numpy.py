"""Computes many things with dpnp and with NumPy, and compares them. Arguments pick cases by their text."""

import sys

import dpnp
import numpy as np

random = np.random.default_rng(1)
INPUTS = {
    "x": random.uniform(-3, 3, 1003).astype("f4"),
    "y": random.uniform(0.1, 5, 1003),
    "n": random.integers(-50, 50, 1003).astype("i4"),
    "k": random.integers(0, 200, 1003),
    "b": random.integers(0, 255, 1003).astype("u1"),
    "h": random.uniform(-2, 2, 130).astype("f2"),
    "z": (random.uniform(-2, 2, 131) + 1j * random.uniform(-2, 2, 131)).astype("c8"),
    "m": random.uniform(-1, 1, (37, 21)).astype("f4"),
    "g": random.integers(-9, 9, (13, 17)).astype("i4"),
    "big": random.uniform(0, 1, 70_001).astype("f4"),
}
CASES = """
x + y; x * x - 2; n // 7; n % 7; x / y; y ** 1.5; n << 2; n & k; ~b; b + b; -n; abs(x); h * h + h; z * z + 1; z / (z + 5)
xp.sin(x); xp.exp(y); xp.log1p(y); xp.tanh(x); xp.arctan2(x, x + 1); xp.sqrt(y); xp.cbrt(x); xp.hypot(x, x); xp.exp(z)
abs(z); xp.sqrt(z); xp.floor(x); xp.round(x); xp.sign(n); xp.isnan(xp.log(x)); xp.maximum(x, 0); xp.clip(n, -5, 5)
xp.gcd(n, 12); xp.fmod(y, 0.7); xp.logaddexp(x, x); xp.nextafter(x, x + 1); xp.sinc(y); xp.i0(y); xp.nan_to_num(1 / xp.floor(y))
x.astype("i2"); k.astype("f2"); x > y; xp.where(n > 0, x, -x); xp.isclose(x, x + 1e-7); m.T + 1; m[::2, ::-3] * 2; m + m[0]
x.sum(); big.sum(); n.sum(); m.sum(axis=0); m.sum(axis=1); z.sum(); y.mean(); y.std(); m.var(axis=0); (y[:20] / 2).prod()
big.max(); m.min(axis=1); x.argmax(); m.argmin(axis=0); (n > 48).any(); (m < 1).all(axis=1); xp.count_nonzero(n)
xp.cumsum(n); xp.cumsum(m, axis=1); xp.cumsum(big.astype("f8")); xp.cumprod(y[:12]); xp.diff(n); xp.nanmax(xp.log(x))
xp.sort(x); xp.sort(n); xp.sort(big); xp.argsort(k, stable=True); xp.sort(m, axis=0); xp.sort(z); xp.median(y); xp.unique(k)
xp.searchsorted(xp.sort(x), x); xp.nonzero(n)[0]; x[n > 0]; x[k]; xp.take(m, k[:9] % 21, axis=1); xp.isin(n, k[:9])
xp.concatenate([x, x]); xp.repeat(n[:9], k[:9]); xp.roll(m, 3); xp.tile(g, (2, 3)); xp.flip(m).copy(); xp.pad(g, 2); xp.triu(m)
xp.arange(999); xp.linspace(0, 1, 77); xp.eye(19); xp.full((5, 7), 2.5); xp.zeros(33, dtype="c16"); xp.choose(k % 2, [x, -x])
g @ g[:9].T; xp.dot(n, n); xp.outer(n[:9], n[:7]); xp.kron(g[:3, :3], g[:2]); xp.trace(g); xp.cross(g[:, :3], g[:, 3:6])
xp.histogram(x, 9)[0]; xp.bincount(k); xp.interp(x, xp.sort(x[:50]), y[:50]); xp.convolve(n, n[:5]); xp.gradient(y)
"""


def main() -> int:
    np.seterr(all="ignore")
    on_device = {name: dpnp.asarray(values) for name, values in INPUTS.items()}
    cases = [case.strip() for line in CASES.split("\n") for case in line.split(";") if case.strip()]
    cases = [case for case in cases if len(sys.argv) == 1 or any(part in case for part in sys.argv[1:])]
    differing = 0
    for case in cases:
        wanted = np.asarray(eval(case, {"xp": np, **INPUTS}))
        got = dpnp.asnumpy(eval(case, {"xp": dpnp, **on_device}))
        tolerance = 2e-3 if wanted.dtype == "f2" else 2e-5 if wanted.dtype.kind in "fc" else 0
        if got.shape != wanted.shape or not np.allclose(got, wanted, tolerance, tolerance, equal_nan=True):
            differing += 1
            print(f"{case} gives {got}, not {wanted}", flush=True)
    print(f"{len(cases) - differing} agree, {differing} differ")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
