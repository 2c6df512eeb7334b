"""One block of a language model with random weights of the given type, on llama.cpp's Vulkan back end."""

import os
import subprocess
import sys
import tempfile

import gguf
import numpy as np

EMBEDDING, FEED_FORWARD, HEADS, KEY_HEADS = 256, 384, 4, 2
KEYS = EMBEDDING // HEADS * KEY_HEADS
VOCABULARY = {"<unk>": gguf.TokenType.UNKNOWN, "<s>": gguf.TokenType.CONTROL, "</s>": gguf.TokenType.CONTROL}
VOCABULARY.update((f"<0x{byte:02X}>", gguf.TokenType.BYTE) for byte in range(256))
NORMS = ["output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"]
MATRICES = [
    ("token_embd", len(VOCABULARY), EMBEDDING),
    ("blk.0.attn_q", EMBEDDING, EMBEDDING),
    ("blk.0.attn_k", KEYS, EMBEDDING),
    ("blk.0.attn_v", KEYS, EMBEDDING),
    ("blk.0.attn_output", EMBEDDING, EMBEDDING),
    ("blk.0.ffn_gate", FEED_FORWARD, EMBEDDING),
    ("blk.0.ffn_up", FEED_FORWARD, EMBEDDING),
    ("blk.0.ffn_down", EMBEDDING, FEED_FORWARD),
]

kind, random = gguf.GGMLQuantizationType[sys.argv[1]], np.random.default_rng(7)
with tempfile.NamedTemporaryFile(suffix=".gguf") as file:
    model = gguf.GGUFWriter(file.name, "llama")
    sizes = {
        "block_count": 1,
        "context_length": 256,
        "embedding_length": EMBEDDING,
        "feed_forward_length": FEED_FORWARD,
        "attention.head_count": HEADS,
        "attention.head_count_kv": KEY_HEADS,
    }
    for key, size in sizes.items():
        model.add_uint32(f"llama.{key}", size)
    model.add_layer_norm_rms_eps(1e-6)
    model.add_tokenizer_model("llama")
    model.add_token_list(list(VOCABULARY))
    model.add_token_types(list(VOCABULARY.values()))
    for name in NORMS:
        model.add_tensor(f"{name}.weight", random.uniform(0.5, 1.5, EMBEDDING).astype(np.float32))
    for name, rows, columns in MATRICES:
        values = (random.normal(size=(rows, columns)) / np.sqrt(columns)).astype(np.float32)
        model.add_tensor(f"{name}.weight", gguf.quantize(values, kind), raw_dtype=kind)
    for step in (model.write_header_to_file, model.write_kv_data_to_file, model.write_tensors_to_file, model.close):
        step()

    # It takes a device that is a CPU only if that is named.
    os.environ["GGML_VK_VISIBLE_DEVICES"] = "0"
    options = ["--device", "Vulkan0", "--n-gpu-layers", "all", "--ctx-size", "256", "--no-warmup", "--threads", "1"]
    subprocess.run(["llama-debug", "--model", file.name, "--prompt", "stepwise", *options], check=True)
