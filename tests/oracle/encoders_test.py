"""Embeddings and rerankers against sentence-transformers and Transformers, in float32."""

import json
import runpy
import shutil
import sys
from unittest import mock

import lib

# The converter runs in this process, which has imported PyTorch already, and needs its own `gguf`.
CONVERTER = lib.need_llama_convert()
sys.path[:0] = [str(CONVERTER.parent), str(CONVERTER.parent / "gguf-py")]

numpy = lib.need_module("numpy")
torch = lib.need_module("torch")
gguf = lib.need_module("gguf")
tokenizers = lib.need_module("tokenizers")
transformers = lib.need_module("transformers")
st = lib.need_module("sentence_transformers")
transformers.logging.disable_progress_bar()
torch.set_grad_enabled(False)

MINI, MARCO = "all-MiniLM-L6-v2", "ms-marco-MiniLM-L6-v2"
LEAST_COSINE, RANDOM_COSINE = 0.9999, 0.99999
QUERY = "How many people live in Berlin?"
LICENCE = " ".join(open("LICENSE").read().split())  # noqa: SIM115
TEXTS = [
    "Berlin had a population of 3,520,031 registered inhabitants.",
    "Berlin is well known for its museums.",
    "a",
    "Crème brûlée — 你好世界, 한국어 🙂 [SEP] unaffable",
    LICENCE[:700],
    LICENCE * 3,
]


def embed(file, *flags, texts=TEXTS):
    lines = lib.engine("embed", "-m", file, "--truncate", *flags, input="\n".join(texts)).stdout
    return numpy.array([json.loads(line) for line in lines.splitlines()])


def least_cosine(ours, theirs):
    theirs = numpy.array(theirs, float)
    lengths = numpy.linalg.norm(ours, axis=1) * numpy.linalg.norm(theirs, axis=1)
    least = ((ours * theirs).sum(axis=1) / lengths).min()
    print(f"    least cosine {least:.7f}")
    return least


def by_llama_cpp(folder):
    file = lib.TEMP / f"{folder.name}-llama.gguf"
    words = [str(word) for word in (CONVERTER, folder, "--outfile", file, "--outtype", "f32")]
    with mock.patch.object(sys, "argv", words), mock.patch("logging.basicConfig"):
        runpy.run_path(str(CONVERTER), run_name="__main__")
    return file


def by_us(folder, kind="F32"):
    file = lib.TEMP / f"{folder.name}-{kind}.gguf"
    lib.engine("convert", folder, file, "--type", kind)
    return file


def randomized(model):
    torch.manual_seed(0)
    for key, values in model.named_parameters():
        if values.dim() == 2:
            values.normal_(0, 1.5 / values.shape[1] ** 0.5)
        else:
            values.normal_(1 if "norm.weight" in key.lower() else 0, 0.3)
    return model.eval()


def with_pooling(folder, mode, width):
    modules = [("", "Transformer"), ("1_Pooling", "Pooling")]
    listed = [
        {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for i, (path, kind) in enumerate(modules)
    ]
    (folder / "modules.json").write_text(json.dumps(listed))
    (folder / "1_Pooling").mkdir(exist_ok=True)
    config = {"word_embedding_dimension": width, "pooling_mode_mean_tokens": False}
    (folder / "1_Pooling/config.json").write_text(
        json.dumps(config | {f"pooling_mode_{mode}": True})
    )


@lib.test
def oracle_minilm_gives_sentence_transformers_vectors():
    folder = lib.need_model(MINI)
    peer = st.SentenceTransformer(str(folder))
    theirs = peer.encode(TEXTS)
    ours = embed(by_llama_cpp(folder), "-c", peer.max_seq_length)
    assert least_cosine(ours, theirs) >= LEAST_COSINE
    assert (embed(by_us(folder), "-c", peer.max_seq_length) == ours).all()
    assert (
        least_cosine(embed(lib.need_model(f"{MINI}-F16.gguf"), "-c", 256), theirs) >= LEAST_COSINE
    )
    short = peer.encode(TEXTS[:3], truncate_dim=100, normalize_embeddings=True)
    assert abs(embed(by_us(folder), "--dimensions", 100, texts=TEXTS[:3]) - short).max() < 2e-3
    # The comparison can fail: it notices the wrong token type.
    types = peer[0].auto_model.embeddings.token_type_embeddings.weight
    types[0] = types[1]
    assert least_cosine(ours[:3], peer.encode(TEXTS[:3])) < LEAST_COSINE


@lib.test
def oracle_minilm_is_quantized_in_llama_quantizes_types():
    source, ours, theirs = by_us(lib.need_model(MINI)), lib.TEMP / "ours", lib.TEMP / "theirs"
    lib.engine("quantize", source, ours, "Q5_0")
    lib.run(lib.need_tool("llama-quantize"), source, theirs, "Q5_0", 2)
    types = [{t.name: t.tensor_type for t in gguf.GGUFReader(f).tensors} for f in (ours, theirs)]
    assert types[0] == types[1]
    assert 0.98 < least_cosine(embed(ours, texts=TEXTS[:3]), embed(source, texts=TEXTS[:3])) < 1


@lib.test
def oracle_ms_marco_gives_the_cross_encoders_scores():
    folder, file = lib.need_model(MARCO), lib.need_model(f"{MARCO}-F16.gguf")
    peer = st.CrossEncoder(str(folder), max_length=128)
    for query, texts in [(QUERY, TEXTS), (LICENCE[:500], TEXTS[-3:])]:
        theirs = peer.predict([(query, text) for text in texts])
        gap = abs(embed(file, "-q", query, "-c", 128, texts=texts) - theirs).max()
        print(f"    scores differ by {gap:.4f}")
        assert gap < 0.02
    peer.model.bert.embeddings.token_type_embeddings.weight[1] = 0
    assert abs(embed(file, "-q", QUERY, texts=TEXTS[:1]) - peer.predict([(QUERY, TEXTS[0])])) > 0.02
    lib.expect_refusal("cls.weight", lib.ENGINE, "embed", "-m", by_llama_cpp(folder), "-p", "a")


def random_bert(name, kind=transformers.BertModel, **changes):
    shape = {"hidden_size": 80, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.BertConfig(**shape, intermediate_size=300, **changes)
    folder = lib.TEMP / name
    randomized(kind(config)).save_pretrained(folder)
    for file in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(lib.need_model(MARCO) / file, folder)
    return folder


@lib.test
def oracle_random_bert_in_each_pooling():
    folder, seen = random_bert("bert"), []
    for mode in ("cls_token", "lasttoken"):
        with_pooling(folder, mode, 80)
        theirs = st.SentenceTransformer(str(folder)).encode(TEXTS)
        ours = embed(by_llama_cpp(folder), "--no-normalize")
        assert abs(ours - theirs).max() < 0.01 and least_cosine(ours, theirs) > RANDOM_COSINE
        assert (embed(by_us(folder), "--no-normalize") == ours).all()
        seen.append(ours)
    assert least_cosine(*seen) < LEAST_COSINE


@lib.test
def convert_takes_old_bert_checkpoints():
    safetensors = lib.need_module("safetensors.torch")
    folder = random_bert("old", transformers.BertForPreTraining, tie_word_embeddings=False)
    theirs = st.SentenceTransformer(str(folder)).encode(TEXTS[:3])
    tensors = safetensors.load((folder / "model.safetensors").read_bytes())
    old = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): values
        for name, values in tensors.items()
    }
    safetensors.save_file(old, folder / "model.safetensors")
    assert least_cosine(embed(by_us(folder), texts=TEXTS[:3]), theirs) > RANDOM_COSINE


@lib.test
def convert_takes_case_and_accents_from_the_tokenizers_config():
    folder, text, seen = random_bert("cased"), "Hello café", set()
    path = folder / "tokenizer_config.json"
    config = json.loads(path.read_text())
    plain = {"do_lower_case": False, "tokenizer_class": "PreTrainedTokenizerFast"}
    for change in ({"do_lower_case": False}, {"strip_accents": False}, plain):
        path.write_text(json.dumps(config | change))
        theirs = transformers.AutoTokenizer.from_pretrained(folder)(text).input_ids
        ours = lib.engine("tokenize", "-m", by_us(folder), "-p", text).stdout.split()
        assert [*map(int, ours)] == theirs, change
        seen.add(tuple(theirs))
    assert len(seen) == 3


@lib.test
def convert_refuses_what_would_give_other_vectors():
    folder = random_bert("refused")
    with_pooling(folder, "cls_token", 80)
    for name, old, new, message in [
        ("1_Pooling/config.json", "cls_token", "max_tokens", "pooling by max"),
        ("1_Pooling/config.json", "false", "true", "exactly one"),
        ("modules.json", "Transformer", "Dense", "Dense"),
        ("modules.json", "1_Pooling", "../x", "inside"),
        ("config.json", 'heads": 4', 'heads": 7', "not a multiple"),
        ("tokenizer_config.json", 'chars": true', 'chars": false', "tokenize_chinese_chars"),
        ("config.json", '"gelu"', '"relu"', "hidden_act relu"),
        ("config.json", "BertModel", "BertForTokenClassification", "TokenClassification"),
        ("config.json", "BertModel", "BertForSequenceClassification", "2 labels"),
        ("tokenizer.json", '"clean_text": true', '"clean_text": false', "clean_text"),
        ("tokenizer.json", "BertPreTokenizer", "Whitespace", "BertPreTokenizer"),
        ("tokenizer.json", '"special": true', '"special": false', "added word"),
    ]:
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new))
        lib.expect_refusal(message, lib.HOSTED_ENGINE, "convert", folder, lib.TEMP / "no.gguf")
        (folder / name).write_text(text)


def random_qwen3(name, closing):
    """With GPT-2's vocabulary, which llama.cpp's converter knows and which has "yes" and "no"."""
    inner = tokenizers.Tokenizer.from_file(str(lib.need_model("gpt2") / "tokenizer.json"))
    inner.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    end = "<|endoftext|>"
    if closing:
        ends = [(end, inner.token_to_id(end))]
        inner.post_processor = tokenizers.processors.TemplateProcessing(f"$A {end}", None, ends)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, eos_token=end, pad_token=end, model_max_length=400
    )
    config = transformers.Qwen3Config(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=32,
        max_position_embeddings=400,
        tie_word_embeddings=True,
    )
    folder, model = lib.TEMP / name, randomized(transformers.Qwen3ForCausalLM(config))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder, model, tokenizer


@lib.test
def oracle_random_qwen3_embeddings():
    folder, _, _ = random_qwen3("qwen3-embedding", closing=True)
    for mode in ("lasttoken", "mean_tokens"):
        with_pooling(folder, mode, 64)
        theirs = st.SentenceTransformer(str(folder)).encode(TEXTS)
        ours = embed(by_us(folder), "--no-normalize")
        assert abs(ours - theirs).max() < 0.01 and least_cosine(ours, theirs) > RANDOM_COSINE
    # The converter knows a vocabulary by a hash of some ids, which the closing token changes.
    with mock.patch("conversion.base.TextModel.get_vocab_base_pre", return_value="gpt-2"):
        assert (embed(by_llama_cpp(folder), "--no-normalize") == ours).all()


@lib.test
def oracle_random_qwen3_reranker():
    folder, model, tokenizer = random_qwen3("qwen3-reranker", closing=False)
    file = by_llama_cpp(folder)
    template = gguf.GGUFReader(file).fields["tokenizer.chat_template.rerank"].contents()
    answers = tokenizer.convert_tokens_to_ids(["yes", "no"])
    for text, ours in zip(TEXTS, embed(file, "-q", QUERY, texts=TEXTS[:5]), strict=False):
        ids = tokenizer(template.format(query=QUERY, document=text), return_tensors="pt")
        assert abs(ours - model(**ids).logits[0, -1, answers].softmax(0)[0]) < 1e-3
