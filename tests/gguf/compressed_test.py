"""`convert` on MXFP4 checkpoints from compressed-tensors, which writes llm-compressor's."""

import itertools
import json
import shutil

import lib
from folders import save_sentencepiece

np = lib.need_module("numpy")
torch = lib.need_module("torch")
transformers = lib.need_module("transformers")
gguf = lib.need_module("gguf")
files = lib.need_module("safetensors.torch")
compressors = lib.need_module("compressed_tensors.compressors")
quantization = lib.need_module("compressed_tensors.quantization")
transformers.logging.disable_progress_bar()

PACKED, PLAIN = lib.TEMP / "packed", lib.TEMP / "plain"
QUERY = "model.layers.0.self_attn.q_proj"


def save_both():
    """One model packed, and as the package unpacks it. The query matrix is longer than one piece of
    the converter's work, which ends inside a row."""
    torch.manual_seed(0)
    shape = {"hidden_size": 576, "intermediate_size": 96, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 9, "num_key_value_heads": 3}
    config = transformers.LlamaConfig(**shape, **heads, vocab_size=402, attention_bias=True)
    model = transformers.AutoModelForCausalLM.from_config(config).to(torch.bfloat16)
    for parameter in model.parameters():
        parameter.data.normal_(0, 0.1).mul_(2.0 ** torch.randint(-4, 2, parameter.shape))
    model.save_pretrained(PLAIN)
    scheme = quantization.preset_name_to_scheme("MXFP4A16", ["Linear"])
    recipe = quantization.QuantizationConfig(config_groups={"all": scheme}, ignore=["re:.*up_proj"])
    quantization.apply_quantization_config(model, recipe)
    linears = {name: m for name, m in model.named_modules() if hasattr(m, "weight_scale")}
    for linear in linears.values():
        blocks = linear.weight.data.unflatten(1, (-1, 32))
        ends = blocks.amin(-1), blocks.amax(-1)
        linear.weight_scale.data = quantization.utils.calculate_qparams(*ends, scheme.weights)[0]
    compressor = compressors.ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(PACKED)
    compressor.update_config(PACKED)
    compressor.decompress_model(model)
    weights = files.load_file(PLAIN / "model.safetensors")
    weights |= {f"{name}.weight": linear.weight.data for name, linear in linears.items()}
    files.save_file(weights, PLAIN / "model.safetensors")
    for folder in (PACKED, PLAIN):
        save_sentencepiece(folder)


def converted(folder):
    path = folder.with_suffix(".gguf")
    lib.run(lib.HOSTED_ENGINE, "convert", folder, path, "--type", "F32")
    return gguf.GGUFReader(path)


def differing(folder, expected=None):
    return [
        ours.name
        for ours, plain in zip(converted(folder).tensors, expected or EXPECTED, strict=True)
        if not np.array_equal(gguf.dequantize(ours.data, ours.tensor_type), plain.data)
    ]


def altered(suffix="", change=None, **settings):
    """A copy, with a tensor of the query changed, or removed if that gives None."""
    folder = shutil.copytree(PACKED, lib.TEMP / "altered", dirs_exist_ok=True)
    weights = files.load_file(PACKED / "model.safetensors")
    if change and (new := change(weights.pop(f"{QUERY}.{suffix}", None))) is not None:
        weights[f"{QUERY}.{suffix}"] = new.contiguous()
    files.save_file(weights, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    config["quantization_config"] |= settings
    (folder / "config.json").write_text(json.dumps(config))
    return folder


save_both()
EXPECTED = converted(PLAIN).tensors


@lib.test
def gguf_imports_packed_mxfp4_without_loss():
    assert not differing(PACKED)
    file = converted(PACKED)
    assert sum(tensor.tensor_type.name == "MXFP4" for tensor in file.tensors) == 7
    assert file.fields["general.file_type"].contents() == gguf.LlamaFileType.MOSTLY_MXFP4_MOE


def as_mixtral(source):
    """Each expert is one of the dense model's feed-forward matrices, with its rows rolled."""
    folder = shutil.copytree(source, lib.TEMP / f"{source.name}-experts")
    dense = files.load_file(source / "model.safetensors")
    weights = {k: v for k, v in dense.items() if ".mlp." not in k and "bias" not in k}
    block = "model.layers.0.block_sparse_moe"
    weights[f"{block}.gate.weight"] = torch.ones(3, 576)
    for expert, number in itertools.product(range(3), (1, 2, 3)):
        for key in (key for key in dense if ("down_proj" if number == 2 else "gate_proj") in key):
            new_key = f"{block}.experts.{expert}.w{number}.{key.split('.')[-1]}"
            weights[new_key] = dense[key].roll(3 * expert + number, 0)
    files.save_file(weights, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": "mixtral", "architectures": None, "attention_bias": False}
    config |= {"num_local_experts": 3, "num_experts_per_tok": 2}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@lib.test
def gguf_imports_packed_experts_without_loss():
    packed = as_mixtral(PACKED)
    stacks = [tensor for tensor in converted(packed).tensors if "_exps" in tensor.name]
    assert [tensor.tensor_type.name for tensor in stacks] == ["MXFP4"] * 3
    assert not differing(packed, converted(as_mixtral(PLAIN)).tensors)


@lib.test
def gguf_import_check_notices_a_planted_offset():
    assert differing(altered("weight_packed", lambda t: t.roll(1, 1))) == ["blk.0.attn_q.weight"]
    assert differing(altered("weight_scale", lambda t: t + 1)) == ["blk.0.attn_q.weight"]


@lib.test
def gguf_import_refuses_what_it_would_misread():
    def refused(why, folder):
        result = lib.run(lib.HOSTED_ENGINE, "convert", folder, lib.TEMP / "out", check=False)
        assert result.returncode == 1 and why in result.stderr, result.stderr

    refused("weight_scale is missing", altered("weight_scale", lambda _: None))
    refused("F32, not U8", altered("weight_scale", lambda t: t.float()))
    refused("is not 576 x 18", altered("weight_scale", lambda t: t.repeat(1, 2)))
    refused("is not 576 x 288", altered("weight_packed", lambda t: t[1:]))
    refused("NaN", altered("weight_scale", lambda t: t.fill_(255)))
    refused("has no place", altered("weight_zero_point", lambda _: torch.zeros(1)))
    refused("only for compressed-tensors", altered(format="nvfp4-pack-quantized"))
    refused("transform_config", altered(transform_config={"config_groups": {}}))
