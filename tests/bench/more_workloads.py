"""A second set of workloads, for `compare.py --workloads`: everyday programs unlike the first set, to find cliffs."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import special

sys.path.append(str(Path(__file__).parent))

from workloads import KEY, cnn, cnn_kernels, layer_norm, normal, registry, rk4, rng

WORKLOADS, workload = registry()


def labels(classes, *shape):
    return rng.integers(0, classes, shape, "i4")


def cross_entropy(logits, y):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], 1).mean()


# vision: convolutions and norms as PyTorch and Flax lay them out


@workload("vision")
def conv_nchw_batch_norm_4x64x28x28():
    def block(w, statistics, x):
        mean, variance, gain, bias = statistics[:, :, None, None]
        return jax.nn.relu((lax.conv(x, w, (1, 1), "SAME") - mean) * lax.rsqrt(variance + 1e-5) * gain + bias + x)

    return block, (normal(64, 64, 3, 3, scale=0.04), 1 + normal(4, 64, scale=0.1), normal(4, 64, 28, 28))


@workload("vision")
def depthwise_nhwc_56x56x128():
    def conv(w, x):
        layout = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=layout, feature_group_count=128)

    return conv, (normal(3, 3, 1, 128), normal(1, 56, 56, 128))


@workload("vision")
def depthwise_nchw_stride_2_96x56x56():
    def conv(w, x):
        return lax.conv_general_dilated(x, w, (2, 2), "SAME", feature_group_count=96)

    return conv, (normal(96, 1, 5, 5), normal(1, 96, 56, 56))


@workload("vision")
def stem_7x7_stride_2_224x224():
    def stem(w, x):
        y = jax.nn.relu(lax.conv(x, w, (2, 2), "SAME"))
        return lax.reduce_window(y, -jnp.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), "SAME")

    return stem, (normal(64, 3, 7, 7), normal(1, 3, 224, 224))


@workload("vision")
def group_norm_8x32x32x128():
    def norm(gain, x):
        groups = x.reshape(8, -1, 32, 4)
        centred = groups - groups.mean((1, 3), keepdims=True)
        return jax.nn.silu((centred * lax.rsqrt(groups.var((1, 3), keepdims=True) + 1e-5)).reshape(x.shape) * gain)

    return norm, (normal(128), normal(8, 32, 32, 128))


# training: gradients and optimisers


@workload("training")
def cnn_gradient_16x28x28():
    gradient = jax.grad(lambda kernels, head, y, x: cross_entropy(cnn(kernels, head, x), y), (0, 1))
    return gradient, (cnn_kernels(1, 16, 32), normal(1568, 10, scale=0.02), labels(10, 16), normal(16, 28, 28, 1))


@workload("training")
def attention_gradient_2x4x128x64():
    def loss(q, k, v):
        return (jax.nn.dot_product_attention(q, k, v, is_causal=True) ** 2).sum()

    return jax.grad(loss, (0, 1, 2)), tuple(normal(2, 128, 4, 64) for _ in range(3))


@workload("training")
def embedding_gradient_8000x128():
    gradient = jax.grad(lambda table, tokens, target: (layer_norm(table[tokens]) * target).sum())
    return gradient, (normal(8000, 128), labels(8000, 16, 256), normal(16, 256, 128))


@workload("training")
def cross_entropy_65536x10():
    return jax.value_and_grad(lambda y, x: cross_entropy(x, y), 1), (labels(10, 65536), normal(65536, 10))


@workload("training")
def cross_entropy_32x32000():
    return jax.value_and_grad(lambda y, x: cross_entropy(x, y), 1), (labels(32000, 32), normal(32, 32000))


@workload("training")
def adam_update_1m():
    def update(p, m, v, g):
        g = g / jnp.maximum(1, jnp.linalg.norm(g))
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        return p - 1e-3 * (m / (jnp.sqrt(v) + 1e-8) + 0.01 * p), m, v

    return update, tuple(np.abs(normal(1024, 1024)) for _ in range(4))


# inference: narrow types, sequences and choosing


@workload("inference")
def matmul_bf16_256x512x512():
    def product(w, x):
        return jnp.matmul(x, w, preferred_element_type="f")

    return product, (normal(512, 512, dtype=jnp.bfloat16), normal(256, 512, dtype=jnp.bfloat16))


@workload("inference")
def matmul_int8_128x512x512():
    def product(w, scales, x):
        return jnp.matmul(x, w, preferred_element_type="i4") * scales

    return product, (normal(512, 512, scale=20, dtype="i1"), normal(512), normal(128, 512, scale=20, dtype="i1"))


@workload("inference")
def lstm_50_steps_32x128():
    def run(w, b, xs):
        def cell(state, x):
            i, f, g, o = jnp.split(jnp.concatenate([x, state[0]], 1) @ w + b, 4, 1)
            c = jax.nn.sigmoid(f) * state[1] + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return lax.scan(cell, (jnp.zeros((32, 128), "f"),) * 2, xs)[1]

    return run, (normal(192, 512, scale=0.07), normal(512), normal(50, 32, 64))


@workload("inference")
def argmax_1024x1000():
    return lambda x: x.argmax(1), (normal(1024, 1000),)


@workload("inference")
def top_40_of_8x32000():
    return lambda x: lax.top_k(x, 40), (normal(8, 32000),)


@workload("inference")
def categorical_256x1000():
    return lambda key, logits: jax.random.categorical(key, logits), (KEY, normal(256, 1000))


# arrays: what NumPy code does between its matrix products


@workload("arrays")
def argsort_64x1000():
    return jnp.argsort, (normal(64, 1000),)


@workload("arrays")
def cumsum_both_axes_512x1024():
    return lambda x: x.cumsum(0).cumsum(1), (normal(512, 1024),)


@workload("arrays")
def column_and_full_reductions_4096x512():
    return lambda x: (x.mean(0), x.std(0), jnp.abs(x).max(), (x > 0).sum()), (normal(4096, 512),)


@workload("arrays")
def transposes_2m():
    return lambda a, x: (a.T, x.transpose(0, 2, 3, 1)), (normal(1000, 1000), normal(8, 32, 64, 64))


@workload("arrays")
def dropout_1m():
    return lambda x, key: jnp.where(jax.random.uniform(key, x.shape, "f") < 0.9, x / 0.9, 0), (normal(1024, 1024), KEY)


@workload("arrays")
def special_functions_64k():
    def functions(y, x):
        return jnp.arctan2(y, x), jnp.tan(x / 4), special.gammaln(x * x + 0.5), special.erfc(x), jax.nn.softplus(x)

    return functions, (normal(1 << 16), normal(1 << 16))


# science: simulation and estimation, mostly in f64


@workload("science")
def cholesky_solve_256x16x16():
    def solve(b, a):
        return jax.scipy.linalg.cho_solve((jnp.linalg.cholesky(a @ a.T + jnp.eye(16)), True), b)

    return jax.vmap(solve), (normal(256, 16, dtype="d"), normal(256, 16, 16, dtype="d"))


@workload("science")
def qr_256x12x6():
    return jnp.linalg.qr, (normal(256, 12, 6, dtype="d"),)


@workload("science")
def split_step_fft_256x256():
    def step(k2, psi):
        psi = psi * jnp.exp(0.1j * jnp.abs(psi) ** 2)
        return jnp.fft.ifft2(jnp.fft.fft2(psi) * jnp.exp(-0.1j * k2))

    return step, (normal(256, 256), normal(256, 256) + 1j * normal(256, 256))


@workload("science")
def periodic_stencil_48x48x48_10_steps():
    def step(_, u):
        return 0.4 * u + 0.1 * sum(jnp.roll(u, shift, axis) for shift in (-1, 1) for axis in range(3))

    return lambda u: lax.fori_loop(0, 10, step, u), (normal(48, 48, 48, dtype="d"),)


@workload("science")
def rigid_bodies_1024_20_steps():
    def step(inertia, q, omega):
        omega = omega - 0.01 * jnp.cross(omega, inertia * omega) / inertia
        q = q + 0.005 * jnp.concatenate([-(q[1:] @ omega)[None], q[0] * omega + jnp.cross(q[1:], omega)])
        return q / jnp.linalg.norm(q), omega

    def run(inertia, *state):
        return lax.fori_loop(0, 20, lambda _, state: jax.vmap(step)(inertia, *state), state)

    return run, (1 + rng.random((1024, 3)), normal(1024, 4, dtype="d"), normal(1024, 3, dtype="d"))


@workload("science")
def particle_resample_10000():
    def resample(key, y, particles):
        weights = jax.nn.softmax(-((particles[:, :2] - y) ** 2).sum(1))
        return particles[jnp.searchsorted(weights.cumsum(), (jax.random.uniform(key) + jnp.arange(10000)) / 10000)]

    return resample, (KEY, normal(2, dtype="d"), normal(10000, 4, dtype="d"))


@workload("science")
def adaptive_ode_van_der_pol():
    def field(x):
        return jnp.stack([x[1], 2 * (1 - x[0] ** 2) * x[1] - x[0]])

    def attempt(state):
        t, dt, x = state
        dt = jnp.minimum(dt, 20 - t)
        fine = rk4(field, rk4(field, x, dt / 2), dt / 2)
        error = jnp.linalg.norm(fine - rk4(field, x, dt)) / 1e-9
        accept = error < 1
        return t + accept * dt, dt * jnp.clip(0.9 * error**-0.2, 0.2, 5), jnp.where(accept, fine, x)

    return lambda x: lax.while_loop(lambda state: state[0] < 20, attempt, (0.0, 0.01, x))[2], (np.array([2.0, 0.0]),)


@workload("science")
def lorenz_rk4_5000_steps():
    def field(x):
        return jnp.stack([10 * (x[1] - x[0]), x[0] * (28 - x[2]) - x[1], x[0] * x[1] - 8 / 3 * x[2]])

    return lambda x: lax.scan(lambda x, _: (rk4(field, x, 1e-4),) * 2, x, length=5000)[1], (np.array([1.0, 0, 1]),)


@workload("science")
def pid_loop_10000_steps():
    def step(state, target):
        x, v, integral, last = state
        error = target - x
        integral = jnp.clip(integral + 0.01 * error, -1, 1)
        v = v + 0.01 * (jnp.clip(4 * error + integral + 10 * (error - last), -2, 2) - 0.3 * v)
        return (x + 0.01 * v, v, integral, error), x

    return lambda targets: lax.scan(step, (0.0, 0.0, 0.0, 0.0), targets)[1], (normal(10000, dtype="d"),)
