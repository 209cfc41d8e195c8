"""Generalised advantage estimation (Schulman et al., 2016) for a batch of rollouts, under jax.jit."""

import jax
import jax.numpy as jnp

import upsweep as up


@jax.jit
def advantages(rewards: jax.Array, values: jax.Array, ends: jax.Array, discount: float, decay: float) -> jax.Array:
    """The arrays are (time, environments), and `values` has one step more. `ends` marks an episode's last step."""
    onward = jnp.where(ends, 0, discount)
    surprises = rewards + onward * values[1:] - values[:-1]
    found: jax.Array = up.linear_recurrence(onward * decay, surprises, axis=0, reverse=True)
    return found


def main() -> None:
    rewards = jnp.array([[1.0, 0.0], [1.0, 0.0], [1.0, 0.0], [1.0, 8.0]])
    ends = jnp.array([[False, False], [True, False], [False, False], [False, True]])
    for environment in advantages(rewards, jnp.ones((5, 2)), ends, 0.5, 0.5).T:
        print(*environment.tolist())


if __name__ == "__main__":
    main()
