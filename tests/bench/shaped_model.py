"""Writes a `llama` model of any shape in Q4_K_M, from random blocks. Only its size is realistic."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

import gguf

Q4_K, Q6_K = gguf.GGMLQuantizationType.Q4_K, gguf.GGMLQuantizationType.Q6_K
F32 = gguf.GGMLQuantizationType.F32
POOL_BLOCKS = 10007  # a prime, so that rows and experts differ

Tensor = tuple[str, gguf.GGMLQuantizationType, tuple[int, ...]]


@dataclass
class Shape:
    layers: int
    width: int
    hidden: int
    heads: int
    kv_heads: int
    vocabulary: int
    experts: int = 0
    chosen: int = 0


def block_pool(kind: gguf.GGMLQuantizationType) -> np.ndarray:
    size = gguf.GGML_QUANT_SIZES[kind][1]
    blocks = np.random.default_rng(size).integers(0, 256, (POOL_BLOCKS, size), np.uint8)
    if kind == Q4_K:
        blocks[:, :4] = np.array([1e-4, 7.5e-4], np.float16).view(np.uint8)
    else:
        blocks[:, -2:] = np.array([2e-5], np.float16).view(np.uint8)
    return blocks


def tensors(shape: Shape) -> list[Tensor]:
    width, hidden = shape.width, shape.hidden
    keys = width // shape.heads * shape.kv_heads
    stack, ending = ((shape.experts,), "_exps") if shape.experts else ((), "")
    found = [
        ("token_embd", Q4_K, (shape.vocabulary, width)),
        ("output_norm", F32, (width,)),
        ("output", Q6_K, (shape.vocabulary, width)),
    ]
    for layer in range(shape.layers):
        mixed = Q6_K if layer % 2 else Q4_K
        own = [
            ("attn_norm", F32, (width,)),
            ("attn_q", Q4_K, (width, width)),
            ("attn_k", Q4_K, (keys, width)),
            ("attn_v", mixed, (keys, width)),
            ("attn_output", Q4_K, (width, width)),
            ("ffn_norm", F32, (width,)),
            *([("ffn_gate_inp", F32, (shape.experts, width))] if shape.experts else []),
            (f"ffn_gate{ending}", Q4_K, (*stack, hidden, width)),
            (f"ffn_up{ending}", Q4_K, (*stack, hidden, width)),
            (f"ffn_down{ending}", mixed, (*stack, width, hidden)),
        ]
        found += [(f"blk.{layer}.{name}", kind, dims) for name, kind, dims in own]
    return found


def describe(writer: gguf.GGUFWriter, shape: Shape) -> None:
    writer.add_block_count(shape.layers)
    writer.add_context_length(4096)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.hidden)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.kv_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    if shape.experts:
        writer.add_expert_count(shape.experts)
        writer.add_expert_used_count(shape.chosen)
    words = [f"w{i}" for i in range(shape.vocabulary - 259)]
    writer.add_tokenizer_model("llama")
    writer.add_token_list(["<unk>", "<s>", "</s>", *(f"<0x{i:02X}>" for i in range(256)), *words])
    writer.add_token_scores([0.0] * shape.vocabulary)
    writer.add_token_types([2, 3, 3] + [6] * 256 + [1] * len(words))


def write(path: Path, shape: Shape) -> Path:
    writer = gguf.GGUFWriter(path, "llama")
    describe(writer, shape)
    fill(writer, [(f"{name}.weight", kind, dims) for name, kind, dims in tensors(shape)])
    return path


def fill(writer: gguf.GGUFWriter, planned: list[Tensor]) -> None:
    for name, kind, dims in planned:
        values, size = gguf.GGML_QUANT_SIZES[kind]
        count = int(np.prod(dims)) // values * size
        writer.add_tensor_info(name, dims, np.dtype(np.float32), count, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    random = np.random.default_rng(0)
    pools = {kind: block_pool(kind) for kind in (Q4_K, Q6_K)}
    for name, kind, dims in planned:
        if kind == F32:
            mean = -0.5 if name.endswith("ssm_a") else len(dims) == 1
            data = random.normal(mean, 0.05, dims).astype(np.float32)
        else:
            pool = np.roll(pools[kind], random.integers(POOL_BLOCKS), axis=0)
            data = np.resize(pool, (int(np.prod(dims)) // 256, pool.shape[1]))
        writer.write_tensor_data(data)
    writer.close()
