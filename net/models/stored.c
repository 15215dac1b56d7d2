#include "net/models/stored.h"

#include "gguf/part.h"
#include "net/api/api.h"
#include "rt/file_stamp.h"
#include "rt/format.h"
#include "rt/str.h"
#include "rt/utf8.h"

#define CARD_ARENA  (64 * KIB)
#define MODEL_ARENA (4 * GIB) /* address space, for the tokenizer and the template */

/* ---- The file ---- */

/* Of the open files, or of those that their paths lead to now. */
static bool stamp_parts(const Gguf *gguf, bool by_path, uint8_t out[SHA256_BYTES])
{
    Sha256 hash;
    sha256_init(&hash);
    for (size_t i = 0; i < gguf->part_count; i++) {
        OsFile file = gguf->parts[i].file;
        FileStamp stamp;
        if (!(by_path ? os_path_stamp(file.path, &stamp) : os_file_stamp(file, &stamp)))
            return false;
        sha256_update(&hash, &stamp, sizeof stamp);
    }
    sha256_final(&hash, out);
    return true;
}

static bool matches_stamp(const Stored *model, const Gguf *gguf, bool by_path)
{
    uint8_t now[SHA256_BYTES];
    return stamp_parts(gguf, by_path, now) && memcmp(now, model->stamp, sizeof now) == 0;
}

static bool check_untouched(const Stored *model, const Gguf *gguf, Error *err)
{
    return matches_stamp(model, gguf, false) ||
           fail(err, "%s has changed since it was opened", model->path);
}

bool stored_is_current(const Stored *model)
{
    return matches_stamp(model, model->file, true);
}

/* Without the folder, ".gguf" and a split model's "-00001-of-00003". */
static Str file_stem(const char *path)
{
    Str name = str_from_c(path), extension = STR(".gguf"), first_part = STR("-00001-of-");
    size_t slash = str_find_last_byte(name, '/'), split_len = first_part.len + 5;
    if (slash != STR_NOT_FOUND)
        name = str_skip(name, slash + 1);
    if (name.len > extension.len &&
        str_equal_nocase(str_skip(name, name.len - extension.len), extension))
        name.len -= extension.len;
    if (name.len > split_len && str_starts_with(str_skip(name, name.len - split_len), first_part))
        name.len -= split_len;
    return name;
}

/* A name goes into the log, JSON and metrics, and must come back the same. */
static bool check_name(Str name, Error *err)
{
    bool plain = name.len && name.len <= MAX_MODEL_NAME && utf8_is_valid(name);
    for (size_t i = 0; i < name.len; i++)
        plain &= name.ptr[i] >= ' ' && name.ptr[i] != 0x7F;
    return plain || fail(err,
                         "a model's name must be 1 to %d bytes of UTF-8 with no control character, "
                         "unlike '%.*s'",
                         MAX_MODEL_NAME, STR_ARG(name));
}

static bool fill_card(Stored *model, Str alias, const StoreOptions *options, Error *err)
{
    if (!gguf_open(model->path, &model->file, err))
        return false;
    if (!gguf_check_runnable(model->file, err))
        return gguf_part_blame(model->file->parts, err);
    if (!stamp_parts(model->file, false, model->stamp))
        return fail(err, "cannot examine %s", model->path);
    int64_t modified_ns = model->file->parts[0].info.modified_ns;
    Str stem = file_stem(model->path), packed = gguf_packed_name(model->file);
    if (options->file && packed.len)
        stem = packed;
    model->served = (Served){
        .name = alias.len ? alias : stem,
        .other_name = stem,
        .card = { .file = model->file,
                  .template = options->template,
                  .created = MAX(modified_ns, 0) / (int64_t)NS_PER_SECOND },
        .defaults = options->defaults,
        .max_choices = MIN(options->max_queue, (size_t)MAX_CHOICES),
    };
    return check_name(model->served.name, err) && gguf_check_unchanged(model->file, err);
}

Stored *stored_open(const char *path, Str alias, const StoreOptions *options, Error *err)
{
    Str path_text = str_from_c(path);
    Arena mem;
    if (!arena_create(&mem, CARD_ARENA + path_text.len, err))
        return NULL;
    Stored *model = ARENA_NEW(&mem, Stored);
    ASSERT(model);
    model->path = str_to_c(&mem, path_text);
    model->mem = mem;
    if (fill_card(model, alias, options, err))
        return model;
    stored_close(model);
    return NULL;
}

void stored_close(Stored *model)
{
    gguf_close(model->file);
    Arena mem = model->mem;
    arena_destroy(&mem);
}

static bool put_digest(Stored *model, const _Atomic bool *cancel, Error *err)
{
    ModelCard *card = &model->served.card;
    if (!gguf_sha256(model->file, cancel, card->digest, err) ||
        !check_untouched(model, model->file, err))
        return false;
    format_hex(card->sha256, card->digest, SHA256_BYTES);
    atomic_store(&card->hashed, true);
    print_err("'%.*s': model sha256: %s\n", STR_ARG(model->served.name), card->sha256);
    return true;
}

bool stored_hash(Stored *model, const _Atomic bool *cancel, Error *err)
{
    mutex_lock(&model->hashing);
    bool ok = atomic_load(&model->served.card.hashed) || put_digest(model, cancel, err);
    mutex_unlock(&model->hashing);
    return ok;
}

/* ---- Loading ---- */

/* Against the whole budget, so that a model gets the same context whatever else is loaded. */
bool stored_plan(const Stored *model, const StoreOptions *options, Footprint *out, ApiError *error)
{
    const ModelOpener *opener = &options->opener;
    InstanceInfo info;
    Error ignored;
    if (opener->plan(opener->context, model->path, options->memory, &info, &error->message)) {
        *out = (Footprint){ instance_bytes(&info), gpu_plan_bytes(&info.gpu), info.context };
        ASSERT(out->bytes <= options->memory);
        return true;
    }
    if (opener->plan(opener->context, model->path, UINT64_MAX, &info, &ignored))
        return api_fail(error, HTTP_INTERNAL_ERROR, "model", "model_too_large",
                        "it can never fit in --memory: %s", error->message.text);
    return api_fail(error, HTTP_INTERNAL_ERROR, "model", "model_load_failed", "%s",
                    error->message.text);
}

/* A bad default would otherwise show only as a 400 to every client. */
static bool check_defaults(const Served *served, Error *err)
{
    Request request = served->defaults;
    request.kind = PROMPT_TOKENS;
    request.tokens = (const int32_t[]){ 0 };
    request.token_count = 1;
    Refusal refusal;
    return service_check(served->service, &request, NULL, &refusal) ||
           fail(err, "with these flags every request would be refused: %s", refusal.error.text);
}

/* Only a warning: completions need no template, and a template may want other messages. */
static bool try_chat(Stored *model, Error *err)
{
    Json messages;
    if (!json_parse(STR(SAMPLE_MESSAGES), &model->loaded_mem, &messages, err))
        return false;
    Request request = model->served.defaults;
    request.kind = PROMPT_CHAT;
    request.messages = &messages;
    Refusal refusal;
    model->chats = service_check(model->served.service, &request, NULL, &refusal);
    if (!model->chats)
        print_err("warning: a simple chat would be refused: %s\n", refusal.error.text);
    return true;
}

typedef struct {
    Stored *model;
    _Atomic bool cancel;
    bool ok;
    Error err;
} Hashing;

static void hash_beside(void *context)
{
    Hashing *hashing = context;
    hashing->ok = stored_hash(hashing->model, &hashing->cancel, &hashing->err);
}

/* The opener goes by the path. If its files have the stamp of ours after it has read them, they are
 * ours, and nobody has written to them in between. */
static bool open_and_hash(Stored *model, const StoreOptions *options, Error *err)
{
    const ModelOpener *opener = &options->opener;
    Hashing hashing = { .model = model };
    OsThread *hasher = os_thread_start(hash_beside, &hashing);
    if (!hasher)
        return fail(err, "the system refused a thread to hash the model");
    bool opened = opener->open(opener->context, model->path, options->memory, &model->loaded_mem,
                               &model->text, err) &&
                  check_untouched(model, model->text.file, err);
    atomic_store(&hashing.cancel, !opened);
    os_thread_join(hasher);
    if (!opened || !hashing.ok)
        return opened && fail(err, "%s", hashing.err.text);
    memcpy(model->text.identity.sha256, model->served.card.digest, SHA256_BYTES);
    return record_fingerprint(&model->text.identity, &model->served.fingerprint, err);
}

static void log_sizes(const Served *served, const InstanceInfo *info)
{
    print_err("'%.*s': weights %llu MiB, cache %llu MiB for %zu tokens, scratch %llu MiB, "
              "%zu %s at once\n",
              STR_ARG(served->name), (unsigned long long)(round_up(info->weight_bytes, MIB) / MIB),
              (unsigned long long)(round_up(info->cache_bytes, MIB) / MIB), info->cache_tokens,
              (unsigned long long)(round_up(info->scratch_bytes, MIB) / MIB), info->sequences,
              info->pooling ? "texts" : "answers");
}

bool stored_load(Stored *model, const StoreOptions *options, Footprint *out, Error *err)
{
    Served *served = &model->served;
    ServiceOptions service = { .model = &model->text,
                               .max_jobs = options->max_queue,
                               .wake = options->wake,
                               .recorder = options->recorder };
    if (!arena_create(&model->loaded_mem, MODEL_ARENA, err) ||
        !open_and_hash(model, options, err) || !service_start(&service, &served->service, err) ||
        (!pooling_of_file(model->file) &&
         (!check_defaults(served, err) || !try_chat(model, err)))) {
        stored_unload(model, options);
        return false;
    }
    const InstanceInfo *info = instance_info(model->text.instance);
    *out = (Footprint){ instance_bytes(info), gpu_plan_bytes(&info->gpu), info->context };
    if (model->text.draft) {
        out->bytes += instance_bytes(instance_info(model->text.draft));
        out->video_bytes += gpu_plan_bytes(&instance_info(model->text.draft)->gpu);
    }
    if (options->file) /* which stays loaded, and whose card nobody reads before it is */
        served->card.template = model->text.identity.template;
    served->model = &model->text;
    served->tokenizer = model->text.tokenizer;
    served->context = out->context;
    log_sizes(served, info);
    if (str_starts_with(served->other_name, STR("sha256-")))
        print_err("note: Ollama keeps a blob's name, parameters and template in other layers, "
                  "which are not used\n");
    if (keeper_start(&model->keeper, options->keeping, served, &model->loaded_mem, err))
        return true;
    stored_unload(model, options);
    return false;
}

void stored_unload(Stored *model, const StoreOptions *options)
{
    Served *served = &model->served;
    keeper_stop(&model->keeper);
    service_destroy(served->service);
    options->opener.close(&model->text);
    arena_destroy(&model->loaded_mem);
    served->service = NULL;
    served->model = NULL;
    served->tokenizer = NULL;
}
