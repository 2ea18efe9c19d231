"""ResNet-18 from PyTorch. `python export_resnet.py FOLDER [PHOTO]` downloads the model there, and adds resnet.mlir,
labels.txt and the photo as the model wants it, image.npy."""

import re
import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np
import skimage.data
import timm
import torchax
from huggingface_hub import snapshot_download
from PIL import Image, ImageOps


def load_model(folder: Path) -> Any:
    return timm.create_model(f"local-dir:{folder}", pretrained=True).eval()


def to_jax(model: Any) -> tuple[Any, Any]:
    """The weights under PyTorch's names, and a function of them and an image."""
    weights, forward = torchax.extract_jax(model)
    return weights, jax.jit(lambda weights, image: forward(weights, (image,)))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    snapshot_download("timm/resnet18.a1_in1k", local_dir=folder, allow_patterns=["model.safetensors", "config.json"])
    model = load_model(folder)

    photo = Image.open(sys.argv[2]) if len(sys.argv) > 2 else Image.fromarray(skimage.data.chelsea())
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    image = prepare(ImageOps.exif_transpose(photo).convert("RGB"))[None].numpy()
    np.save(folder / "image.npy", image)
    labels = timm.data.ImageNetInfo()
    (folder / "labels.txt").write_text("".join(f"{labels.index_to_description(i)}\n" for i in range(1000)))

    weights, classify = to_jax(model)
    text = classify.lower(weights, image).as_text(debug_info=True)
    # JAX names an input weights['fc.bias'], and the file names it fc.bias.
    (folder / "resnet.mlir").write_text(re.sub(r"weights\['(.*?)'\]", r"\1", text))
