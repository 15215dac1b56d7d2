"""Writes a `qwen35` model of 0.75 billion parameters, from random blocks, to the path given."""

import sys

from shaped_model import F32, Q4_K, Q6_K, Shape, Tensor, describe, fill

import gguf

SHAPE = Shape(layers=24, width=1024, hidden=3584, heads=8, kv_heads=2, vocabulary=248320)
HEAD_SIZE, ATTENTION_INTERVAL = 256, 4
RECURRENT_HEADS, RECURRENT_SIZE, TAPS = 16, 128, 4
INNER = RECURRENT_HEADS * RECURRENT_SIZE


def layer_tensors(layer: int) -> list[Tensor]:
    width, queries, keys = SHAPE.width, SHAPE.heads * HEAD_SIZE, SHAPE.kv_heads * HEAD_SIZE
    mixed = Q6_K if layer % 2 else Q4_K
    recurrence: list[Tensor] = [
        ("attn_qkv.weight", mixed, (3 * INNER, width)),
        ("attn_gate.weight", Q4_K, (INNER, width)),
        ("ssm_beta.weight", Q4_K, (RECURRENT_HEADS, width)),
        ("ssm_alpha.weight", Q4_K, (RECURRENT_HEADS, width)),
        ("ssm_conv1d.weight", F32, (3 * INNER, TAPS)),
        ("ssm_dt.bias", F32, (RECURRENT_HEADS,)),
        ("ssm_a", F32, (RECURRENT_HEADS,)),
        ("ssm_norm.weight", F32, (RECURRENT_SIZE,)),
        ("ssm_out.weight", Q4_K, (width, INNER)),
    ]
    attention: list[Tensor] = [
        ("attn_q.weight", Q4_K, (2 * queries, width)),
        ("attn_k.weight", Q4_K, (keys, width)),
        ("attn_v.weight", mixed, (keys, width)),
        ("attn_q_norm.weight", F32, (HEAD_SIZE,)),
        ("attn_k_norm.weight", F32, (HEAD_SIZE,)),
        ("attn_output.weight", Q4_K, (width, queries)),
    ]
    own = [
        ("attn_norm.weight", F32, (width,)),
        *(recurrence if (layer + 1) % ATTENTION_INTERVAL else attention),
        ("post_attention_norm.weight", F32, (width,)),
        ("ffn_gate.weight", Q4_K, (SHAPE.hidden, width)),
        ("ffn_up.weight", Q4_K, (SHAPE.hidden, width)),
        ("ffn_down.weight", mixed, (width, SHAPE.hidden)),
    ]
    return [(f"blk.{layer}.{name}", kind, dims) for name, kind, dims in own]


def main() -> None:
    writer = gguf.GGUFWriter(sys.argv[1], "qwen35")
    describe(writer, SHAPE)
    writer.add_key_length(HEAD_SIZE)
    writer.add_value_length(HEAD_SIZE)
    writer.add_rope_dimension_count(HEAD_SIZE // 4)
    writer.add_rope_dimension_sections([11, 11, 10, 0])
    writer.add_uint32("qwen35.full_attention_interval", ATTENTION_INTERVAL)
    writer.add_ssm_conv_kernel(TAPS)
    writer.add_ssm_state_size(RECURRENT_SIZE)
    writer.add_ssm_group_count(RECURRENT_HEADS)
    writer.add_ssm_time_step_rank(RECURRENT_HEADS)
    writer.add_ssm_inner_size(INNER)
    planned: list[Tensor] = [
        ("token_embd.weight", Q6_K, (SHAPE.vocabulary, SHAPE.width)),
        ("output_norm.weight", F32, (SHAPE.width,)),
    ]
    fill(writer, planned + [t for layer in range(SHAPE.layers) for t in layer_tensors(layer)])


if __name__ == "__main__":
    main()
