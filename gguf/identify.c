#include "gguf/identify.h"

#include "gguf/gguf.h"
#include "rt/str.h"

static const char old_ggml[] = "a model in the old GGML format (fetch a GGUF of it)";

static const struct {
    Str magic;
    const char *kind;
} magics[] = {
    { STR_INIT("GGUF"), "a GGUF file" },
    { STR_INIT(LFS_POINTER_START), "a Git LFS pointer (run `git lfs pull`)" },
    { STR_INIT("PK\3\4"), "a zip archive or PyTorch checkpoint" },
    { STR_INIT("\x80\2"), "a Python pickle or PyTorch checkpoint" },
    { STR_INIT("\x1f\x8b"), "a gzip archive" },
    { STR_INIT("\x28\xb5\x2f\xfd"), "a zstd archive" },
    { STR_INIT("lmgg"), old_ggml },
    { STR_INIT("fmgg"), old_ggml },
    { STR_INIT("tjgg"), old_ggml },
    { STR_INIT("algg"), "a LoRA adapter in the old GGML format" },
};

static bool is_text(Str bytes)
{
    for (size_t i = 0; i < bytes.len; i++)
        if (bytes.ptr[i] < '\t' || (bytes.ptr[i] > '\r' && bytes.ptr[i] < ' '))
            return false;
    return true;
}

const char *identify_file(Str start)
{
    if (!start.len)
        return "an empty file";
    start.len = MIN(start.len, (size_t)IDENTIFY_BYTES);
    /* Safetensors has no magic number: a length, whose top half is zero, and then JSON. */
    if (start.len > 8 && str_starts_with(str_skip(start, 4), STR("\0\0\0\0{")))
        return "a safetensors file (use `convert` on its folder)";
    for (size_t i = 0; i < COUNT_OF(magics); i++)
        if (str_starts_with(start, magics[i].magic))
            return magics[i].kind;
    if (!is_text(start))
        return NULL;
    Str text = str_trim(str_skip(start, str_starts_with(start, STR("\xef\xbb\xbf")) ? 3 : 0));
    if (str_starts_with(text, STR("<")))
        return "an HTML or XML page (perhaps a server's error)";
    if (str_starts_with(text, STR("{")))
        return "JSON (perhaps a server's error, or an Ollama manifest)";
    return "a text file (perhaps a server's error)";
}

bool gguf_check_runnable(const Gguf *gguf, Error *err)
{
    Str type = { 0 }, architecture = { 0 };
    if (!gguf_get_string(gguf, "general.type", GGUF_OPTIONAL, &type, err) ||
        !gguf_get_string(gguf, "general.architecture", GGUF_OPTIONAL, &architecture, err))
        return false;
    const char *kind = NULL;
    if (str_equal_c(type, "mmproj") || str_equal_c(architecture, "clip"))
        kind = "a multimodal projector (mmproj)";
    else if (str_equal_c(type, "adapter") || gguf_has(gguf, "adapter.type"))
        kind = "a LoRA adapter";
    else if (str_equal_c(type, "imatrix") || gguf_has(gguf, "imatrix.chunk_count"))
        kind = "an importance matrix (imatrix)";
    else if (str_equal_c(architecture, "controlvector"))
        kind = "a control vector";
    else if (!gguf_tensor_count(gguf) && gguf_has(gguf, "tokenizer.ggml.tokens"))
        kind = "a vocabulary-only file";
    else if (!gguf_tensor_count(gguf))
        kind = "a file without tensors";
    else if (!architecture.len)
        kind = "a file without general.architecture";
    return !kind || fail(err, "this is %s, not a runnable model", kind);
}
