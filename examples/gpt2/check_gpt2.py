"""Checks the programs that run.sh builds in FOLDER against JAX and Hugging Face's tokenizer.

python check_gpt2.py FOLDER          the tokenizer, the messages, peak memory and greedy tokens
python check_gpt2.py FOLDER CORES    speed beside XLA
"""

import ctypes
import os
import random
import re
import resource
import statistics
import subprocess
import sys
import time
import unicodedata
from pathlib import Path
from typing import Union

import jax
import numpy as np
from export_gpt2 import HEAD_SIZE, HEADS, LAYERS, Weights, load_weights, step
from tokenizers import Tokenizer

FOLDER = Path(sys.argv[1]).resolve()
END_OF_TEXT, CONTEXT = 50256, 1024
DOG = "I enjoy walking with my cute dog"
PUBLISHED = ", but I'm not sure if I'll ever be able to walk with my dog."  # in huggingface.co/blog/how-to-generate
LONG = " ".join(f"Day {day}: the harbour froze and {day * 7 % 31} ships stayed in." for day in range(1, 76))
TEXTS = [
    "It's 3.14159, isn't it? They'LL say we've 1,000,000 'tis ''s",
    "  two spaces,\ttabs\t\t and\r\n\r\n lines \n trailing   ",
    "naïve café Straße e\u0301 Привет, мир! Γειά σου 你好，世界 こんにちは 안녕 مرحبا ١٢٣ नमस्ते ²½Ⅷ",
    "🙂👩\u200d👩\u200d👧 a\u00a0b \u3000 c\u2028\x85\x1c\x1f\u200b\ufeff d",
    "a" * 999 + " " * 99 + "=" * 999,
]

tokenizer = Tokenizer.from_file(str(FOLDER / "tokenizer.json")).compile()


def require(holds: bool, claim: str) -> None:
    print("ok  " if holds else "FAIL", claim, flush=True)
    if not holds:
        sys.exit(1)


def gpt2(prompt: Union[str, bytes], *options: str) -> "subprocess.CompletedProcess[str]":
    command = [FOLDER / "gpt2", *options, "--", FOLDER, prompt]
    return subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=600)


def tokens_of(run: "subprocess.CompletedProcess[str]") -> list[int]:
    return [int(word) for word in run.stdout.split()]


def generate(weights: Weights, prompt: str, count: int) -> tuple[list[int], float, float]:
    """The tokens, the prompt's seconds and the later tokens a second. XLA may run ahead, as no token is read early."""
    tokens = np.array(tokenizer.encode(prompt).ids or [END_OF_TEXT], np.int32)
    empty = np.zeros((HEADS, len(tokens) + count, HEAD_SIZE), np.float32)
    cache = [(jax.numpy.array(empty), jax.numpy.array(empty).block_until_ready()) for _ in range(LAYERS)]
    start = time.perf_counter()
    token, cache = step(tokens, np.int32(0), cache, weights)
    token.block_until_ready()
    first, made = time.perf_counter(), [token]
    for position in range(len(tokens), len(tokens) + count - 1):
        token, cache = step(token, np.int32(position), cache, weights)
        made.append(token)
    token.block_until_ready()
    rate = (count - 1) / (time.perf_counter() - first)
    numbers = [token.item() for token in made] + [END_OF_TEXT]
    return numbers[: numbers.index(END_OF_TEXT)], first - start, rate


def check_tokenizer() -> None:
    library = ctypes.CDLL(str(FOLDER / "tokenizer.so"))
    arrays = list(np.load(FOLDER / "tokenizer.npz").values())
    tables = (ctypes.c_void_p * 3)(*(array.ctypes.data for array in arrays))

    def encode(text: str) -> list[int]:
        tokens = (ctypes.c_int32 * (2 * len(text.encode())))()
        return list(tokens[: library.encode(tables, text.encode(), tokens)])

    seeded = random.Random(0)
    pieces = [*"".join(TEXTS[:4]), *TEXTS[0].split(), *" \n'" * 12]
    assigned = [chr(code) for code in range(1, 0x110000) if unicodedata.category(chr(code)) not in ("Cn", "Cs", "Co")]
    texts = [*TEXTS, LONG, Path(__file__).read_text("utf-8")]
    texts += ["".join(seeded.choices(pieces, k=seeded.randrange(40))) for _ in range(3000)]
    texts += ["".join(f"{character}'s" for character in assigned[i : i + 500]) for i in range(0, len(assigned), 500)]
    wrong = [text for text in texts if encode(text) != tokenizer.encode(text).ids]
    require(not wrong, f"{len(texts)} texts have Hugging Face's tokens" + (f", but not {wrong[0]!a}" if wrong else ""))


def check_messages() -> None:
    cases: list[tuple[Union[str, bytes], int, str]] = [
        (LONG * 2, 1, "context of 1024: shorten the prompt"),
        (DOG, 1018, "7 tokens of prompt and 1018 of output pass"),
        (b"caf\xe9", 1, "not UTF-8"),
        (DOG, 0, "usage"),
    ]
    for prompt, count, message in cases:
        run = gpt2(prompt, "-n", str(count))
        require(run.returncode > 0 and message in run.stderr and not run.stdout, f"it refuses with: {message}")


def check_generation() -> None:
    """The C program runs first, as a child's peak memory starts from its parent's."""
    cases = [(DOG, 100), ("", 20), (TEXTS[2], 20), (LONG, CONTEXT - len(tokenizer.encode(LONG).ids))]
    ours, peaks = [], []
    for prompt, count in cases:
        ours.append(tokens_of(gpt2(prompt, "-i", "-n", str(count))))
        peaks.append(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
    weights = jax.device_put(load_weights(FOLDER))
    size = sum(weight.nbytes for weight in weights.values())
    for peak, when in (peaks[0], "a short text"), (peaks[-1], "a full context"):
        require(peak <= 1.2 * size, f"{when} peaks at {peak / 1e6:.0f} MB, {peak / size:.2f} times the weights")
    for (prompt, count), tokens in zip(cases, ours):
        require(tokens == generate(weights, prompt, count)[0], f"{len(tokens)} tokens after {prompt[:32]!r} are JAX's")
    require(tokenizer.decode(ours[0]).startswith(PUBLISHED), "the first are those that Hugging Face publishes")
    text = gpt2(TEXTS[2], "-n", "20", "-t", "2").stdout
    require(text == tokenizer.decode(ours[2]) + "\n", "two threads write the same text as Hugging Face decodes")


def compare_speed(cores: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])  # before XLA starts its threads
    weights = jax.device_put(load_weights(FOLDER))
    for prompt, count in (DOG, 64), (LONG, 32):
        generate(weights, prompt, count)
        rounds = []
        for _ in range(3):
            report = gpt2(prompt, "-n", str(count), "-t", str(cores)).stderr
            rounds.append([*map(float, re.findall(r"[\d.]+", report)), *generate(weights, prompt, count)[1:]])
        length, read, rate, xla_read, xla_rate = map(statistics.median, zip(*rounds))
        print(
            f"{cores} core(s), {length:.0f} + {count} tokens: {rate:.1f} tokens/s, XLA {xla_rate:.1f},"
            f" ratio {rate / xla_rate:.2f}; prompt {read:.2f} s, XLA {xla_read:.2f} s"
        )


if len(sys.argv) > 2:
    compare_speed(int(sys.argv[2]))
else:
    check_tokenizer()
    check_messages()
    check_generation()
