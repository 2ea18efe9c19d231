"""`python check_resnet.py FOLDER` compares the program that run.sh builds with PyTorch, and times both beside XLA."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, Callable

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # one core, before any thread pool sizes itself

import jax  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402
from export_resnet import load_model, to_jax  # noqa: E402

FOLDER = Path(sys.argv[1]).resolve()
RUNS, ROUNDS = 20, 3


def ours() -> float:
    report = subprocess.run([FOLDER / "resnet"], cwd=FOLDER, check=True, stdout=subprocess.PIPE, text=True).stdout
    return float(report.splitlines()[-1].split()[0])


def milliseconds(run: Callable[[], Any]) -> float:
    for _ in range(3):
        run()
    start = time.process_time()
    for _ in range(RUNS):
        run()
    return 1e3 * (time.process_time() - start) / RUNS


torch.set_num_threads(1)
torch.set_grad_enabled(False)
model, image = load_model(FOLDER), torch.from_numpy(np.load(FOLDER / "image.npy"))
ours()
difference = np.abs(np.load(FOLDER / "logits.npy") - model(image).numpy()).max()
print(f"the logits differ from PyTorch's by at most {difference:.1e}")
if not difference <= 1e-3:
    sys.exit("FAIL: that is more than 1e-3")

frozen = torch.jit.optimize_for_inference(torch.jit.trace(load_model(FOLDER), image))
weights, classify = to_jax(load_model(FOLDER))
with_constants, pixels = jax.jit(lambda x: classify(weights, x)), jax.device_put(image.numpy())
peers: dict[str, Callable[[], Any]] = {
    "PyTorch": lambda: model(image),
    "PyTorch, frozen": lambda: frozen(image),
    "XLA": lambda: classify(weights, pixels).block_until_ready(),
    "XLA, constant weights": lambda: with_constants(pixels).block_until_ready(),
}
rounds = [[ours(), *map(milliseconds, peers.values())] for _ in range(ROUNDS)]
medians = [statistics.median(times) for times in zip(*rounds)]
for name, median in zip(["tensorir", *peers], medians):
    print(f"{name:22} {median:6.1f} ms  ratio {median / medians[0]:.2f}")
