/* engine verify: finds the files and the models, and leaves the judging to int/audit. */
#include "boot/cmd/model_flags.h"
#include "boot/cmd/text_file.h"
#include "int/audit/evidence.h"
#include "kernels/kernels.h"
#include "rt/format.h"
#include "rt/str.h"

static const Flag files = {
    .names = "FILE",
    .required = true,
    .repeats = true,
    .help = "a receipt, or the files of one audit log in any order; - is stdin"
};
static const Flag models = {
    .names = "--models, --models-dir",
    .value_name = "DIR",
    .help = "find each answer's model and adapters in this folder, by SHA-256"
};
static const Flag id = {
    .names = "--id",
    .value_name = "ID",
    .help = "replay only the reply with this id or digest; the whole chain is still checked"
};
static const Flag head = { .names = "--head",
                           .value_name = "HEX",
                           .help = "a head hash noted earlier, which the log must still reach" };

static const Flag *const flags[] = { &files,     &flag_model,   &models,     &id,
                                     &head,      &flag_threads, &flag_batch, &flag_kernels,
                                     &flag_lora, MEMORY_FLAGS,  GPU_FLAGS,   NULL };

/* A pipe cannot be read twice, and text_file_read names UTF-16. */
static bool must_be_read_whole(const char *path)
{
    Error ignored;
    FileInfo info;
    OsFile file;
    if (str_equal_c(STR("-"), path) || !os_path_info(path, &info, &ignored) ||
        info.kind != FILE_REGULAR || !os_file_open(path, &file, NULL, &ignored))
        return true;
    uint8_t first = 0;
    bool read = os_file_read_at(file, 0, &first, 1, &ignored);
    os_file_close(file);
    return read && first >= 0xFE;
}

/* "audit.log*" also matches the file that remembers the head. */
static bool find_exhibits(const Args *args, Arena *mem, Exhibit **out, size_t *count, Error *err)
{
    size_t given = args_count(args, &files);
    *count = 0;
    *out = ARENA_ARRAY(mem, Exhibit, given);
    ASSERT(*out);
    for (size_t i = 0; i < given; i++) {
        const char *path = args_nth(args, &files, i);
        bool repeated = false;
        for (size_t n = 0; n < *count; n++)
            repeated |= str_equal_c(str_from_c(path), (*out)[n].name);
        if (repeated || (given > 1 && str_ends_with(str_from_c(path), STR(LOG_HEAD_SUFFIX))))
            continue;
        Exhibit *exhibit = &(*out)[(*count)++];
        exhibit->name = path;
        if (!must_be_read_whole(path))
            continue;
        if (!text_file_read(path, mem, &exhibit->bytes, err))
            return false;
        if (!exhibit->bytes.ptr)
            exhibit->bytes = STR("");
    }
    return true;
}

/* The hash may follow its entry's number, as in the head's own file. */
static bool read_head(const Args *args, LogHead *out, Error *err)
{
    return log_head_parse(args_str(args, &head), out) ||
           fail(err, "--head needs 64 hexadecimal digits");
}

/* *problem says what the file is, for answers that name another. */
static bool try_model(Evidence *evidence, const char *path, const InstanceOptions *options,
                      Error *problem)
{
    Gguf *file;
    uint8_t sha256[SHA256_BYTES];
    if (!gguf_open(path, &file, problem))
        return false;
    bool ok = gguf_sha256(file, NULL, sha256, problem);
    if (ok) {
        evidence_replay(evidence, file, sha256, *options);
        char hex[SHA256_HEX_SIZE];
        format_hex(hex, sha256, SHA256_BYTES);
        error_set(problem, "the one given has %s", hex);
    }
    gguf_close(file);
    return ok;
}

static const char *path_in(const char *folder, Str name, Arena *mem)
{
    Buffer path = buffer_make(mem, SIZE_MAX);
    buffer_printf(&path, "%s/%.*s%c", folder, STR_ARG(name), 0);
    return path.overflow ? "" : (const char *)path.ptr;
}

static bool is_wanted(const Evidence *evidence, const Adapter *candidate)
{
    for (size_t i = 0; i < evidence->pending_count; i++) {
        const Adapters *adapters = evidence->pending[i].adapters;
        for (size_t n = 0; n < adapters->count; n++)
            if (!memcmp(adapters->items[n].sha256, candidate->sha256, SHA256_BYTES))
                return true;
    }
    return false;
}

static void add_folder_adapters(Evidence *evidence, const char *folder, const Str *names,
                                size_t count)
{
    size_t given = evidence->adapter_count;
    Adapter *all = arena_grow(evidence->mem, evidence->adapters, given, given + count, sizeof *all);
    for (size_t i = 0; all && i < count; i++) {
        Adapter *next = &all[evidence->adapter_count];
        evidence->adapters = all;
        if (!adapter_open(path_in(folder, names[i], evidence->mem), next, &(Error){ 0 }))
            continue;
        if (is_wanted(evidence, next))
            evidence->adapter_count++;
        else
            gguf_close(next->file);
    }
}

static void try_folder(Evidence *evidence, const char *folder, const InstanceOptions *options,
                       Error *problem)
{
    Str *names;
    size_t count, usable = 0;
    if (!os_list_directory(folder, evidence->mem, &names, &count, problem))
        return;
    add_folder_adapters(evidence, folder, names, count);
    for (size_t i = 0; i < count && evidence_is_pending(evidence); i++)
        usable += try_model(evidence, path_in(folder, names[i], evidence->mem), options, problem);
    error_set(problem, "%s does not have it (models read there: %zu)", folder, usable);
}

static bool check_flags(const Args *args, Error *err)
{
    const Kernels *kernels;
    if (args_given(args, &flag_model) && args_given(args, &models))
        return fail(err, "give only one of -m and --models");
    if (args_given(args, &id) && !args_str(args, &id).len)
        return fail(err, "--id needs the id of a reply");
    return kernels_select(args_text(args, &flag_kernels), &kernels, err);
}

static int compare(const Args *args, Arena *mem, Error *err)
{
    LogHead last_head;
    Evidence evidence = { mem, print_out, args_str(args, &id),
                          .last_head = args_given(args, &head) ? &last_head : NULL };
    Adapters adapters;
    Exhibit *exhibits;
    size_t count;
    InstanceOptions options = { .threads = model_flags_threads(args),
                                .batch = (size_t)args_integer(args, &flag_batch),
                                .kernels = args_text(args, &flag_kernels) };
    if (!check_flags(args, err) ||
        !memory_flags_read(args, &options.memory, &options.expert_cache, err) ||
        (evidence.last_head && !read_head(args, &last_head, err)) ||
        !adapter_flags_read(args, mem, &adapters, err) ||
        !gpu_flags_read(args, false, mem, &options.gpu, err) ||
        !find_exhibits(args, mem, &exhibits, &count, err))
        return VERDICT_UNCHECKED;
    evidence.adapters = adapters.items;
    evidence.adapter_count = adapters.count;
    evidence_survey(&evidence, exhibits, count);

    Error problem = { 0 };
    const char *path;
    if (args_given(args, &models))
        try_folder(&evidence, args_text(args, &models), &options, &problem);
    else if (evidence_is_pending(&evidence) && model_flags_path(args, mem, &path, &problem))
        (void)try_model(&evidence, path, &options, &problem);
    *err = (Error){ 0 };
    return (int)evidence_conclude(&evidence, problem.text);
}

const Command command_verify = {
    .name = "verify",
    .summary = "check that a model really gave the answers in a receipt or an audit log",
    .details = "Computes each answer again, in one batched pass. The exit status is 0 if all is\n"
               "verified, 1 for a mismatch, and 2 if something could not be checked.\n",
    .flags = flags,
    .compare = compare,
};
