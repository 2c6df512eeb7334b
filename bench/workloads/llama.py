"""Has llama.cpp read a prompt and write some tokens through Vulkan, with a model of random weights."""

import os
import subprocess
import tempfile

import gguf
import numpy as np

WIDTH, WORDS, BLOCKS = 512, 2048, 4
MATRICES = {f"attn_{part}": (WIDTH, WIDTH) for part in ("q", "k", "v", "output")}
MATRICES |= {"ffn_gate": (3 * WIDTH, WIDTH), "ffn_up": (3 * WIDTH, WIDTH), "ffn_down": (WIDTH, 3 * WIDTH)}

with tempfile.NamedTemporaryFile(suffix=".gguf") as file:
    model, random = gguf.GGUFWriter(file.name, "llama"), np.random.default_rng(2)
    sizes = {"context_length": 128, "embedding_length": WIDTH, "feed_forward_length": 3 * WIDTH}
    sizes |= {"block_count": BLOCKS, "attention.head_count": 8, "vocab_size": WORDS}
    for key, size in sizes.items():
        model.add_uint32(f"llama.{key}", size)
    model.add_float32("llama.attention.layer_norm_rms_epsilon", 1e-6)
    model.add_string("tokenizer.ggml.model", "none")

    blocks = [f"blk.{index}." for index in range(BLOCKS)]
    for name in ["output", *(block + part for block in blocks for part in ("attn", "ffn"))]:
        model.add_tensor(f"{name}_norm.weight", np.ones(WIDTH, np.float32))
    shapes = {block + name: shape for block in blocks for name, shape in MATRICES.items()}
    for name, shape in (shapes | {"token_embd": (WORDS, WIDTH)}).items():
        model.add_tensor(f"{name}.weight", (random.random(shape) / 16 - 1 / 32).astype(np.float16))
    for write in (model.write_header_to_file, model.write_kv_data_to_file, model.write_tensors_to_file):
        write()
    model.close()

    bench = ["llama-bench", "--model", file.name, "-p", "32", "-n", "8", "-r", "1", "-t", "1", "--no-warmup"]
    # llama.cpp would otherwise pass over lavapipe, which is a CPU.
    subprocess.run(bench, env=os.environ | {"GGML_VK_VISIBLE_DEVICES": "0"}, check=True)
