"""GPT-2 in JAX. `python export_gpt2.py FOLDER` downloads the model there, and adds gpt2.mlir and tokenizer.npz."""

import json
import re
import sys
import unicodedata
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file

LAYERS, HEADS, HEAD_SIZE = 12, 12, 64
Weights = dict[str, Any]
Cache = list[tuple[Any, Any]]  # each layer's keys and values, as [head, position, feature]


def dense(weights: Weights, name: str, x: Any) -> Any:
    return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]


def normalize(weights: Weights, name: str, x: Any) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    scale = jax.lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)
    return centred * scale * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def attend(qkv: Any, position: Any, keys: Any, values: Any) -> tuple[Any, Any, Any]:
    q, k, v = qkv.reshape(-1, 3, HEADS, HEAD_SIZE).transpose(1, 2, 0, 3)
    keys = jax.lax.dynamic_update_slice(keys, k, (0, position, 0))
    values = jax.lax.dynamic_update_slice(values, v, (0, position, 0))
    seen = jnp.arange(keys.shape[1]) <= position + jnp.arange(qkv.shape[0])[:, None]
    scores = jnp.where(seen, jnp.einsum("hqf,hkf->hqk", q, keys) * HEAD_SIZE**-0.5, -jnp.inf)
    mixed = jnp.einsum("hqk,hkf->qhf", jax.nn.softmax(scores), values)
    return mixed.reshape(-1, HEADS * HEAD_SIZE), keys, values


@jax.jit(donate_argnames="cache")
def step(tokens: Any, position: Any, cache: Cache, weights: Weights) -> tuple[Any, Cache]:
    """Reads tokens that start at `position`, and gives the likeliest one to follow them."""
    x = weights["wte.weight"][tokens] + jax.lax.dynamic_slice_in_dim(weights["wpe.weight"], position, tokens.shape[0])
    updated = []
    for layer, (keys, values) in enumerate(cache):
        h = f"h.{layer}"
        qkv = dense(weights, f"{h}.attn.c_attn", normalize(weights, f"{h}.ln_1", x))
        mixed, keys, values = attend(qkv, position, keys, values)
        x += dense(weights, f"{h}.attn.c_proj", mixed)
        hidden = dense(weights, f"{h}.mlp.c_fc", normalize(weights, f"{h}.ln_2", x))
        x += dense(weights, f"{h}.mlp.c_proj", jax.nn.gelu(hidden))
        updated.append((keys, values))
    return jnp.argmax(weights["wte.weight"] @ normalize(weights, "ln_f", x[-1]), keepdims=True), updated


def load_weights(folder: Path) -> Weights:
    """The file also holds a causal mask for each layer, which `attend` computes instead."""
    return {name: x for name, x in load_file(folder / "model.safetensors").items() if not name.endswith(".attn.bias")}


def write_program(folder: Path) -> None:
    count, context = jax.export.symbolic_shape("count, context", constraints=["count <= context", "context <= 1024"])
    past = jax.ShapeDtypeStruct((HEADS, context, HEAD_SIZE), np.float32)  # type: ignore[no-untyped-call]
    tokens = jax.ShapeDtypeStruct((count,), np.int32)  # type: ignore[no-untyped-call]
    text = jax.export.export(step)(tokens, np.int32(0), [(past, past)] * LAYERS, load_weights(folder)).mlir_module()
    # JAX names an input weights['wte.weight'], and the file names it wte.weight.
    (folder / "gpt2.mlir").write_text(re.sub(r"weights\['(.*?)'\]", r"\1", text))


def character_class(character: str) -> int:
    """As tokenizer.c numbers them: other, letter, number, space."""
    category = "Z" if character in "\t\n\v\f\r\x85" else unicodedata.category(character)[0]
    return "LNZ".find(category) + 1


def write_tokenizer(folder: Path) -> None:
    """The first 256 tokens are bytes, and merge i makes token 256 + i."""
    vocabulary = json.loads((folder / "vocab.json").read_text("utf-8"))
    merges = [line.split(" ") for line in (folder / "merges.txt").read_text("utf-8").splitlines()[1:]]
    assert all(vocabulary[left + right] == 256 + i for i, (left, right) in enumerate(merges))
    # The vocabulary writes a printable byte as itself, and the others as the characters from 256 on.
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    written = {byte: chr(byte) for byte in printable} | {byte: chr(256 + i) for i, byte in enumerate(others)}
    np.savez(
        folder / "tokenizer.npz",
        bytes=np.array([vocabulary[written[byte]] for byte in range(256)], np.int32),
        merges=np.array([[vocabulary[left], vocabulary[right]] for left, right in merges], np.int32),
        classes=np.array([character_class(chr(code)) for code in range(0x110000)], np.uint8),
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    files = ["model.safetensors", "vocab.json", "merges.txt", "tokenizer.json"]
    snapshot_download("openai-community/gpt2", local_dir=folder, allow_patterns=files)
    write_program(folder)
    write_tokenizer(folder)
