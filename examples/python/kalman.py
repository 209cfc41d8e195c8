"""A Kalman filter as one scan (Särkkä and García-Fernández, 2021), beside the plain loop.

It tracks a position and a velocity from noisy positions. An item describes a run of steps: given the state x before
the run, the state after it is normal with the mean `a x + b` and the covariance `c`, and the run's measurements have
the log-likelihood `eta' x - x' j x / 2`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import upsweep as up

Array = NDArray[Any]

MOTION = np.array([[1, 0.1], [0, 1]])
MOTION_NOISE = np.array([[0.001, 0.015], [0.015, 0.3]])
SENSOR = np.array([[1.0, 0]])
SENSOR_NOISE = 0.25
PRIOR = np.eye(2)  # the covariance of the first state, whose mean is zero


class Run(NamedTuple):
    a: Array
    b: Array
    c: Array
    eta: Array
    j: Array


def inverse(m: Array) -> Array:
    """Of 2 x 2 matrices. `np.linalg.inv` works too, but cannot be traced, so the scan would go level by level."""
    a, b, c, d = m[..., 0, 0], m[..., 0, 1], m[..., 1, 0], m[..., 1, 1]
    adjugate = np.stack([np.stack([d, -b], -1), np.stack([-c, a], -1)], -2)
    found: Array = adjugate / (a * d - b * c)[..., None, None]
    return found


def join(first: Run, then: Run) -> Run:
    mix = inverse(np.eye(2) + first.c @ then.j)
    onward, backward = then.a @ mix, (mix @ first.a).mT
    return Run(
        a=onward @ first.a,
        b=onward @ (first.b + first.c @ then.eta) + then.b,
        c=onward @ first.c @ then.a.mT + then.c,
        eta=backward @ (then.eta - then.j @ first.b) + first.eta,
        j=backward @ then.j @ first.a + first.j,
    )


def filter_by_scan(positions: Array) -> Array:
    spread = (SENSOR @ MOTION_NOISE @ SENSOR.T).item() + SENSOR_NOISE
    gain, seen = MOTION_NOISE @ SENSOR.T / spread, SENSOR @ MOTION
    kept, y, every_step = np.eye(2) - gain @ SENSOR, positions[:, None, None], np.ones((len(positions), 1, 1))
    steps = Run(
        a=every_step * (kept @ MOTION),
        b=y * gain,
        c=every_step * (kept @ MOTION_NOISE),
        eta=y * seen.T / spread,
        j=every_step * (seen.T @ seen / spread),
    )
    runs: Run = up.associative_scan(join, steps, initial=Run(*np.zeros(5))._replace(c=PRIOR), fallback=False)
    return runs.b[..., 0]


def filter_by_loop(positions: Array) -> Array:
    mean, covariance, means = np.zeros(2), PRIOR, []
    for position in positions:
        mean, covariance = MOTION @ mean, MOTION @ covariance @ MOTION.T + MOTION_NOISE
        gain = covariance @ SENSOR.T / (SENSOR @ covariance @ SENSOR.T + SENSOR_NOISE)
        mean, covariance = mean + gain @ (position - SENSOR @ mean), covariance - gain @ SENSOR @ covariance
        means.append(mean)
    return np.array(means)


def main() -> None:
    truth = 10 * np.sin(np.arange(2000) / 100)
    positions = truth + np.random.default_rng(0).normal(0, SENSOR_NOISE**0.5, len(truth))
    means = filter_by_scan(positions)
    print(f"error of the sensor {np.std(positions - truth):.2f}")
    print(f"error of the filter {np.std(means[:, 0] - truth):.2f}")
    print(f"greatest gap to the loop {abs(means - filter_by_loop(positions)).max():.1e}")


if __name__ == "__main__":
    main()
