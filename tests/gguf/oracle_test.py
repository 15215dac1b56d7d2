"""Block layouts, quantizers, mixes and split files against the gguf package and llama.cpp."""

from pathlib import Path

import lib

np = lib.need_module("numpy")
gguf = lib.need_module("gguf")

QUANTIZED = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q4_K", "Q5_K", "Q6_K"]
LOW_BIT = ["Q2_K", "Q3_K", "IQ4_NL", "IQ4_XS", "MXFP4"]
MIXES = [*QUANTIZED[:5], "Q4_K_S", "Q4_K_M", "Q5_K_S", "Q5_K_M", "Q6_K", "F16", "BF16"]
LAYERS = 16
random = np.random.default_rng(0)


def write_model(path: Path, tensors: dict) -> Path:
    """tensors maps a name to its bytes or floats, and its type."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(LAYERS)
    writer.add_context_length(64)
    writer.add_embedding_length(256)
    writer.add_feed_forward_length(96)
    writer.add_head_count(4)
    writer.add_layer_norm_rms_eps(1e-5)
    for name, (data, kind) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def read_tensors(path: Path) -> dict:
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def values(tensor):
    return gguf.quants.dequantize(tensor.data, tensor.tensor_type)


def ours(source: Path, mix: str) -> Path:
    lib.engine("quantize", "--allow-requantize", source, lib.TEMP / "ours.gguf", mix)
    return lib.TEMP / "ours.gguf"


def theirs(source: Path, mix: str) -> Path:
    tool = lib.need_tool("llama-quantize")
    lib.run(tool, "--allow-requantize", source, lib.TEMP / "theirs.gguf", mix, 1)
    return lib.TEMP / "theirs.gguf"


def random_blocks(kind):
    """Random bytes, so scales of either sign and any size, less the blocks that are not finite."""
    blocks = random.integers(0, 256, (500, gguf.GGML_QUANT_SIZES[kind][1]), dtype=np.uint8)
    blocks[:20, :2] = blocks[10:30, 2:4] = 0
    if kind.name == "MXFP4":  # 255 is its NaN, which ggml reads as a number
        blocks = blocks[blocks[:, 0] != 255]
    with np.errstate(all="ignore"):
        return blocks[np.isfinite(gguf.quants.dequantize(blocks, kind)).all(axis=1)]


kinds = [gguf.GGMLQuantizationType[name] for name in QUANTIZED + LOW_BIT]
BLOCKS = write_model(
    lib.TEMP / "blocks.gguf",
    {f"blk.{i}.ffn_up.weight": (random_blocks(kind), kind) for i, kind in enumerate(kinds)},
)

shapes = {"token_embd.weight": (32, 256), "output_norm.weight": (256,)}
for layer in range(LAYERS):
    shapes[f"blk.{layer}.attn_q.weight"] = (16, 256)
    shapes[f"blk.{layer}.attn_v.weight"] = (16, 256)
    shapes[f"blk.{layer}.ffn_down.weight"] = (16, 96 if layer % 2 else 512)
# Heavier tails than a normal distribution's, as real weights have.
WEIGHTS = write_model(
    lib.TEMP / "weights.gguf",
    {
        name: ((random.standard_t(8, shape) / 50).astype("f4"), None)
        for name, shape in shapes.items()
    },
)


@lib.test
def gguf_blocks_decode_as_in_the_gguf_package():
    widened = read_tensors(ours(BLOCKS, "F32"))
    for name, tensor in read_tensors(BLOCKS).items():
        assert widened[name].data.tobytes() == values(tensor).tobytes(), tensor.tensor_type.name


@lib.test
def gguf_widening_equals_llama_quantize():
    widened = read_tensors(ours(BLOCKS, "F32"))
    for name, tensor in read_tensors(theirs(BLOCKS, "F32")).items():
        assert widened[name].data.tobytes() == tensor.data.tobytes(), name


def check_mix(mix: str):
    original = read_tensors(WEIGHTS)
    files = [theirs(WEIGHTS, mix), ours(WEIGHTS, mix)]
    labels = [gguf.GGUFReader(path).fields["general.file_type"].contents() for path in files]
    assert labels[0] == labels[1]
    expected, actual = map(read_tensors, files)
    assert expected.keys() == actual.keys()
    totals = {}
    for name, tensor in expected.items():
        assert actual[name].tensor_type == tensor.tensor_type, name
        both = values(actual[name]), values(tensor)
        errors = [((weights - original[name].data) ** 2).sum() for weights in both]
        figures = np.array([*errors, (both[0] == both[1]).sum(), both[0].size])
        totals[tensor.tensor_type.name] = totals.get(tensor.tensor_type.name, 0) + figures
    for kind, (our_error, their_error, same, count) in totals.items():
        assert our_error <= 1.01 * their_error, f"{kind}: {our_error} against {their_error}"
        assert same >= 0.7 * count, f"{kind}: only {same} of {count} weights are the same"


for mix in MIXES:
    lib.run_test(f"gguf_{mix}_has_llama_quantize_types_and_weights", check_mix, mix)


@lib.test
def gguf_mxfp4_has_less_error_than_the_standard_rule():
    kind, errors = gguf.GGMLQuantizationType.MXFP4, np.zeros(2)
    original, written = read_tensors(WEIGHTS), read_tensors(ours(WEIGHTS, "MXFP4"))
    for name in (name for name in original if name.startswith("blk")):
        assert written[name].tensor_type == kind, name
        weights = original[name].data
        standard = gguf.quants.dequantize(gguf.quants.quantize(weights, kind), kind)
        errors += [((each - weights) ** 2).sum() for each in (values(written[name]), standard)]
    assert errors[0] < 0.97 * errors[1], errors


@lib.test
def gguf_reads_what_llama_gguf_split_writes():
    tool = lib.need_tool("llama-gguf-split")
    expected = ours(WEIGHTS, "F32").read_bytes()
    for stem, options, parts in [("even", [], 3), ("bare", ["--no-tensor-first-split"], 4)]:
        lib.run(tool, "--split-max-tensors", 20, *options, WEIGHTS, lib.TEMP / stem)
        first = lib.TEMP / f"{stem}-00001-of-0000{parts}.gguf"
        assert ours(first, "F32").read_bytes() == expected
        merged = lib.TEMP / f"{stem}.gguf"
        lib.run(tool, "--merge", first, merged)
        assert ours(merged, "F32").read_bytes() == expected


@lib.test
def gguf_llama_cpp_runs_our_conversion_as_it_runs_its_own():
    tool, text = lib.need_tool("llama-perplexity"), lib.TEMP / "text"
    text.write_text(lib.need_data("text/wiki.test.raw").read_text("utf-8")[:10000], "utf-8")
    wide = lib.TEMP / "wide.gguf"
    lib.engine("convert", lib.need_model("SmolLM2-135M-Instruct"), wide, "--type", "F16")
    results = []
    for model in ours(wide, "Q4_K_M"), theirs(wide, "Q4_K_M"):
        output = lib.run(tool, "-m", model, "-f", text, "-c", 512, "-b", 512, "--chunks", 1)
        results.append(float((output.stdout + output.stderr).split("PPL = ")[1].split()[0]))
    assert abs(results[0] / results[1] - 1) < 0.01, results
