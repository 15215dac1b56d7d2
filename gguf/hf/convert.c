#include "gguf/hf/convert.h"

#include "gguf/hf/vocabulary.h"
#include "gguf/hf/weights.h"
#include "rt/utf8.h"

static bool read_config(const Folder *folder, const Json **json, HfConfig *config, Error *err)
{
    FileInfo info;
    if (!os_path_info(folder->path, &info, err))
        return false;
    if (info.kind != FILE_DIRECTORY)
        return fail(err,
                    "%s is not a folder; give the one that holds config.json "
                    "(for a GGUF file, use `quantize`)",
                    folder->path);
    return folder_read_json(folder, "config.json", GGUF_REQUIRED, json, err) &&
           (hf_read_config(*json, config, err) || fail(err, "config.json: %s", err->text)) &&
           hf_read_sentence_modules(folder, config, err);
}

bool hf_convert(const char *path, Str name, const EncodeOptions *options, Arena *mem, Error *err)
{
    Folder folder = { path, mem };
    const Json *json;
    HfConfig config;
    GgufWriter *writer;
    if (!utf8_is_valid(name))
        return fail(err, "the model's name is not UTF-8");
    if (!read_config(&folder, &json, &config, err) || !gguf_writer_create(&writer, err))
        return false;
    hf_put_config(writer, &config);
    if (name.len)
        gguf_put_string(writer, "general.name", name);

    Mix mix = *options->mix;
    EncodeOptions labelled = *options;
    mix.file_type = config.mxfp4 ? FILE_TYPE_MXFP4 : mix.file_type;
    labelled.mix = &mix;

    /* The weights come first: their shapes vouch for the vocabulary's size. */
    Safetensors checkpoint;
    EncodeSource source;
    bool ok = safetensors_open(&folder, &checkpoint, err) &&
              hf_plan_weights(&config, &checkpoint, options->mix, mem, &source, err) &&
              hf_put_tokenizer(writer, &folder, json, (size_t)config.vocabulary, config.lowers_case,
                               err) &&
              encode_model(writer, &source, &labelled, mem, err);
    safetensors_close(&checkpoint);
    gguf_writer_destroy(writer);
    return ok;
}
