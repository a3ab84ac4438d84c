#!/usr/bin/env python3
"""Check and time imported models beside ONNX Runtime, on the CPU and in single precision.

Needs onnx, onnxruntime, torch, timm and huggingface_hub; the models are downloaded on first need.
A time is the median of repeated calls, after one to warm up. The exit status is 1 if an output
differs by more than 1e-4, or if Gram takes more than 1.5 times as long.
"""

import argparse
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download

from timing import ENVIRONMENT, cache_folder, print_row

TOLERANCE = 1e-4
TARGET = 1.5
SECONDS = 0.7  # for each contestant and size
SIZES: dict[str, list[tuple[int, ...]]] = {
    "resnet18": [(1,), (16,)],
    "minilm": [(1, 16), (1, 128), (16, 128)],
}

SCRIPT = """
source("model.dml") as model
weights = model::load()
{reads}
write(model::forward(weights, {names}), "output.npy")
end = time() + {seconds} * 1e9
while (time() < end) {{
  start = time()
  output = model::forward(weights, {names})
  if (isNaN(sum(output))) stop("the output is not a number")
  print((time() - start) / 1e9)
}}
"""


def export_resnet(path: Path) -> None:
    import timm
    import torch

    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        network,
        (torch.zeros(1, 3, 224, 224),),
        path,
        input_names=["images"],
        output_names=["logits"],
        dynamic_axes={"images": {0: "batch"}, "logits": {0: "batch"}},
        dynamo=False,
    )


def model_file(name: str) -> Path:
    if name == "minilm":
        return Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    path = cache_folder() / "resnet18.onnx"
    if not path.exists():
        export_resnet(path)
    return path


def make_inputs(name: str, size: tuple[int, ...]) -> dict[str, np.ndarray]:
    random = np.random.default_rng(1)
    if name == "resnet18":
        return {"images": random.standard_normal((*size, 3, 224, 224), np.float32)}
    lengths = random.integers(size[1] // 2, size[1], (size[0], 1))
    return {
        "input_ids": random.integers(1000, 30000, size),
        "attention_mask": (np.arange(size[1]) <= lengths).astype(np.int64),
        "token_type_ids": np.zeros(size, np.int64),
    }


def run_theirs(path: Path, inputs: dict[str, np.ndarray]) -> tuple[np.ndarray, float]:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    output = session.run(None, inputs)[0]
    times = []
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        session.run(None, inputs)
        times.append(time.perf_counter() - start)
    return output, statistics.median(times)


def run_ours(
    gram: list[str], folder: Path, inputs: dict[str, np.ndarray]
) -> tuple[np.ndarray, float]:
    for name, tensor in inputs.items():
        np.save(folder / f"{name}.npy", tensor)
    reads = "\n".join(f'{name} = read("{name}.npy")' for name in inputs)
    script = SCRIPT.format(reads=reads, names=", ".join(inputs), seconds=SECONDS)
    command = [*gram, "--device", "cpu", "--precision", "single", "-s", script]
    printed = subprocess.check_output(command, cwd=folder, env=ENVIRONMENT, text=True)
    return np.load(folder / "output.npy"), statistics.median(map(float, printed.split()))


def compare(gram: list[str], name: str, folder: Path) -> bool:
    path = model_file(name)
    subprocess.run([gram[0], "onnx", "import", path, "-o", folder], check=True)
    passes = True
    for size in SIZES[name]:
        inputs = make_inputs(name, size)
        wanted, theirs = run_theirs(path, inputs)
        got, ours = run_ours(gram, folder, inputs)
        error = float(np.abs(got - wanted.reshape(got.shape)).max())
        label = f"{name} {'x'.join(map(str, size))}"
        print_row(label, [1e3 * ours, 1e3 * theirs, ours / theirs, f"{error:.0e}"], digits=2)
        passes &= error <= TOLERANCE and ours <= TARGET * theirs
    return passes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gram", help="the program, with any options")
    parser.add_argument("models", nargs="*", default=list(SIZES), help=" or ".join(SIZES))
    options = parser.parse_args()
    program, *more = shlex.split(options.gram)
    gram = [str(Path(program).resolve()), *more]
    warnings.simplefilter("ignore")
    print_row("milliseconds", ["gram", "runtime", "ratio", "error"])
    with tempfile.TemporaryDirectory() as folder:
        results = [compare(gram, name, Path(folder)) for name in options.models]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
