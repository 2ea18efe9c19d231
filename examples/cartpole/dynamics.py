"""The controller's model of a pole on a cart. `python dynamics.py` rewrites dynamics.mlir."""

import pathlib

import jax
import jax.numpy as jnp

CART, BOB, LENGTH, GRAVITY = 1.0, 0.3, 0.6, 9.81  # kg, kg, m, m/s^2
PERIOD = 0.02  # s


def rates(state: jax.Array, force: jax.Array) -> jax.Array:
    """The state is the cart's position, the pole's angle from upright, and their speeds."""
    _, angle, speed, spin = state
    sin, cos = jnp.sin(angle), jnp.cos(angle)
    acceleration = (force + BOB * sin * (LENGTH * spin**2 - GRAVITY * cos)) / (CART + BOB * sin**2)
    return jnp.stack([speed, spin, acceleration, (GRAVITY * sin - acceleration * cos) / LENGTH])


def step(state: jax.Array, force: jax.Array) -> jax.Array:
    """The state one period later, by the midpoint rule."""
    return state + PERIOD * rates(state + PERIOD / 2 * rates(state, force), force)


if __name__ == "__main__":
    with jax.enable_x64(True):
        text = jax.jit(step).lower(jnp.zeros(4), jnp.zeros(())).as_text()
    pathlib.Path(__file__).with_suffix(".mlir").write_text(text)
