/* Chat templates. Newer folders have chat_template.jinja, with any named ones in a sub-folder;
 * older ones have a string, or a list of names and templates, in tokenizer_config.json. */
#include "gguf/hf/vocabulary.h"
#include "rt/platform.h"
#include "rt/str.h"
#include "rt/utf8.h"

#define NAMED_FOLDER "additional_chat_templates"

enum { MAX_NAMED_TEMPLATES = 32 };

typedef struct {
    GgufWriter *writer;
    Arena *mem;
    Str names[MAX_NAMED_TEMPLATES];
    size_t count;
    bool has_default;
} Templates;

static bool is_plain_name(Str name)
{
    for (size_t i = 0; i < name.len; i++) {
        int letter = name.ptr[i] | 0x20;
        if (!(letter >= 'a' && letter <= 'z') && !(name.ptr[i] >= '0' && name.ptr[i] <= '9') &&
            name.ptr[i] != '_')
            return false;
    }
    return name.len > 0;
}

static bool put_template(Templates *all, Str name, Str text, Error *err)
{
    bool is_default = str_equal_c(name, "default"), repeated = is_default && all->has_default;
    for (size_t i = 0; i < all->count; i++)
        repeated |= str_equal(all->names[i], name);
    if (repeated || !is_plain_name(name) || all->count == MAX_NAMED_TEMPLATES)
        return fail(err,
                    "the chat template name %.*s is repeated, one too many, or not a plain word",
                    STR_ARG(name));
    Buffer key = buffer_make(all->mem, SIZE_MAX);
    buffer_append_c(&key, "tokenizer.chat_template");
    if (!is_default) {
        buffer_printf(&key, ".%.*s", STR_ARG(name));
        all->names[all->count++] = name;
    }
    all->has_default |= is_default;
    buffer_append_byte(&key, 0);
    if (key.overflow)
        return fail(err, "out of memory for the chat templates");
    gguf_put_string(all->writer, (const char *)key.ptr, text);
    return true;
}

/* Drops a byte order mark and reads line ends as Python's text mode does, so that a checkout made
 * on Windows converts to the same file. */
static bool put_template_file(Templates *all, const Folder *folder, Str name, const char *file,
                              Error *err)
{
    Str raw;
    if (!folder_read(folder, file, GGUF_REQUIRED, &raw, err))
        return false;
    if (!utf8_is_valid(raw))
        return fail(err, "%s is not UTF-8", file);
    Buffer text = buffer_make(folder->mem, SIZE_MAX);
    for (size_t i = str_starts_with(raw, STR("\ufeff")) ? STR("\ufeff").len : 0; i < raw.len; i++)
        if (!str_starts_with(str_skip(raw, i), STR("\r\n")))
            buffer_append_byte(&text, raw.ptr[i] == '\r' ? '\n' : raw.ptr[i]);
    return text.overflow ? fail(err, "out of memory for %s", file)
                         : put_template(all, name, buffer_str(&text), err);
}

static bool put_from_files(Templates *all, const Folder *folder, Error *err)
{
    if (!put_template_file(all, folder, STR("default"), "chat_template.jinja", err))
        return false;
    if (!folder_has(folder, NAMED_FOLDER))
        return true;
    Folder named = { folder_path(folder, STR(NAMED_FOLDER), err), folder->mem };
    Str *files, suffix = STR(".jinja");
    size_t count;
    if (!named.path || !os_list_directory(named.path, folder->mem, &files, &count, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (str_ends_with(files[i], suffix) && files[i].ptr[0] != '.' &&
            !put_template_file(all, &named, str_slice(files[i], 0, files[i].len - suffix.len),
                               (const char *)files[i].ptr, err))
            return false;
    return true;
}

static bool put_from_json(Templates *all, const Json *value, Error *err)
{
    if (json_is(value, JSON_STRING))
        return put_template(all, STR("default"), json_text(value), err);
    if (json_present(value) && !json_is(value, JSON_ARRAY))
        return fail(err, "chat_template is %s, not a string or a list", json_type_name(value));
    for (size_t i = 0; i < json_count(value); i++) {
        Str name, text;
        if (!json_to_str(json_get(json_at(value, i), "name"), &name) ||
            !json_to_str(json_get(json_at(value, i), "template"), &text))
            return fail(err, "chat_template %zu lacks a name or a template", i);
        if (!put_template(all, name, text, err))
            return false;
    }
    return true;
}

bool hf_put_chat_templates(GgufWriter *writer, const Folder *folder, const Json *tokenizer_config,
                           Error *err)
{
    Templates all = { .writer = writer, .mem = folder->mem };
    const Json *own_file;
    if (!folder_read_json(folder, "chat_template.json", GGUF_OPTIONAL, &own_file, err))
        return false;
    bool ok =
        folder_has(folder, "chat_template.jinja")
            ? put_from_files(&all, folder, err)
            : put_from_json(&all, json_get(own_file ? own_file : tokenizer_config, "chat_template"),
                            err);
    if (ok && all.count)
        gguf_put_strings(writer, "tokenizer.chat_templates", all.names, all.count);
    return ok;
}
