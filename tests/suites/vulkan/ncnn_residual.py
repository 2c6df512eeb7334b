"""A residual block with random weights on ncnn's Vulkan device, in `float` or in `half`."""

import sys
import tempfile
from pathlib import Path

import ncnn
import numpy as np

CHANNELS, SIDE = 8, 12
FILTER = CHANNELS * CHANNELS * 9
LAYERS = [
    "Input picture 0 1 picture",
    "Split fork 1 2 picture left right",
    f"Convolution mix 1 1 left mixed 0={CHANNELS} 1=3 4=1 6={FILTER}",
    "Swish gate 1 1 mixed gated",
    "BinaryOp join 2 1 gated right sum 0=0",
    "Interp grow 1 1 sum large 0=2 1=1.5 2=1.5",
    "TanH squash 1 1 large squashed",
    "InstanceNorm level 1 1 squashed result 0=8 1=0.001 2=0",
]
BLOBS = 9

random = np.random.default_rng(7)
with tempfile.TemporaryDirectory() as folder, ncnn.Net() as net:
    graph, weights = Path(folder) / "graph", Path(folder) / "weights"
    graph.write_text("\n".join(["7767517", f"{len(LAYERS)} {BLOBS}", *LAYERS, ""]))
    # Four zero bytes announce plain floats.
    weights.write_bytes(bytes(4) + random.uniform(-0.2, 0.2, FILTER).astype(np.float32).tobytes())
    net.opt.use_vulkan_compute = True
    for option in ("packed", "storage", "arithmetic"):
        setattr(net.opt, f"use_fp16_{option}", sys.argv[1] == "half")
    net.set_vulkan_device(0)
    assert not net.load_param(str(graph)) and not net.load_model(str(weights))
    picture = random.normal(size=(CHANNELS, SIDE, SIDE)).astype(np.float32)
    with net.create_extractor() as extractor:
        extractor.input("picture", ncnn.Mat(picture).clone())
        result = np.array(extractor.extract("result")[1])
assert np.allclose(result.std(axis=(1, 2)), 1, atol=0.05)
