"""usage: check_weights.py WEIGHTS.npy...   Compares each with the first, and with the same training in NumPy."""

import sys

import numpy as np

GRID, UNITS, STEPS, RATE = 32, 32, 200, 0.04
TOLERANCE = 2e-5  # float32's rounding, over all the steps, on weights of about 1


def main(paths: list[str]) -> bool:
    u, v = 2 * np.indices((GRID, GRID)).reshape(2, -1) / GRID - 1
    x, y = np.stack([u, v, np.ones_like(u)], axis=1), np.sin(2 * u) * np.sin(2 * v)
    start = np.sin(np.arange(4 * UNITS) ** 2).reshape(4, UNITS) * [[1.5], [1.5], [1.5], [0.1]]
    expected = start.copy()
    for _ in range(STEPS):
        units = np.tanh(x @ expected[:3])
        d_result = 2 * (units @ expected[3] - y) / len(y)
        expected -= RATE * np.vstack([(x.T * d_result) @ (1 - units**2) * expected[3], d_result @ units])

    good = bool(paths)
    for path in paths:
        weights = np.load(path)
        before, after = (np.mean((np.tanh(x @ w[:3]) @ w[3] - y) ** 2) for w in (start, weights))
        from_first, from_numpy = (np.abs(weights - w).max() for w in (np.load(paths[0]), expected))
        print(f"{path}: loss {before:.4f} to {after:.4f}; {from_first:.1e} from the first, {from_numpy:.1e} from NumPy")
        good &= bool(after < before / 10 and from_first < TOLERANCE and from_numpy < TOLERANCE)
    return good


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
