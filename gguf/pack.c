#include "gguf/pack.h"

#include "gguf/name.h"
#include "gguf/new_file.h"
#include "gguf/packed.h"
#include "rt/buffer.h"
#include "rt/str.h"

_Static_assert((int)MODEL_NAME_MAX_BYTES <= PACKED_MAX_NAME, "every name must fit the format");

enum { PART_ALIGNMENT = 64 * KIB }; /* the largest page size, so that a part could be mapped */
enum { COPY_CHUNK = 256 * KIB };

typedef struct {
    const Gguf *model;
    GgufPart engine;
    NewFile draft;
    uint64_t written;
} Packer;

static bool emit(Packer *packer, Str bytes, Error *err)
{
    packer->written += bytes.len;
    return os_file_write(packer->draft.file, bytes.ptr, bytes.len, err);
}

static bool emit_padding(Packer *packer, Error *err)
{
    static uint8_t zeros[PART_ALIGNMENT];
    size_t len = round_up(packer->written, PART_ALIGNMENT) - packer->written;
    return emit(packer, str_make(zeros, len), err);
}

static bool copy(Packer *packer, const GgufPart *part, uint64_t size, Sha256 *hash, Error *err)
{
    uint8_t chunk[COPY_CHUNK];
    for (uint64_t offset = 0; offset < size; offset += sizeof chunk) {
        size_t len = MIN(sizeof chunk, size - offset);
        if (os_stop_requested())
            return fail(err, "interrupted");
        if (!gguf_part_read(part, offset, chunk, len, err) ||
            !emit(packer, str_make(chunk, len), err))
            return false;
        if (hash)
            sha256_update(hash, chunk, len);
    }
    return gguf_parts_unchanged(part, 1, err);
}

static void append_u32(Buffer *out, size_t value)
{
    buffer_append(out, str_make(&(uint32_t){ (uint32_t)value }, sizeof(uint32_t)));
}

static void append_u64(Buffer *out, uint64_t value)
{
    buffer_append(out, str_make(&value, sizeof value));
}

/* Lays the parts out from `start`, and returns where they end. The model's SHA-256 is left zero. */
static uint64_t plan_index(const Gguf *model, Str name, uint64_t start, Buffer *index)
{
    buffer_append(index, str_make((uint8_t[SHA256_BYTES]){ 0 }, SHA256_BYTES));
    append_u32(index, name.len);
    buffer_append(index, name);
    append_u32(index, model->part_count);
    for (size_t i = 0; i < model->part_count; i++) {
        start = round_up(start, PART_ALIGNMENT);
        append_u64(index, start);
        append_u64(index, model->parts[i].info.size);
        start += model->parts[i].info.size;
    }
    return start;
}

static bool emit_notice(Packer *packer, uint64_t total_size, Error *err)
{
    return emit(packer, STR(PACKED_NOTICE_MAGIC), err) &&
           emit(packer, str_make(&total_size, sizeof total_size), err);
}

static bool emit_parts(Packer *packer, uint8_t digest[SHA256_BYTES], Error *err)
{
    const Gguf *model = packer->model;
    Sha256 hash;
    sha256_init(&hash);
    for (const GgufPart *part = model->parts; part < model->parts + model->part_count; part++)
        if (!emit_padding(packer, err) || !copy(packer, part, part->info.size, &hash, err))
            return false;
    sha256_final(&hash, digest);
    return gguf_check_packed_sha256(model, digest, err);
}

static bool emit_ending(Packer *packer, Str index, Error *err)
{
    PackedFooter footer = { .index_size = (uint32_t)index.len, .version = PACKED_VERSION };
    sha256(index.ptr, index.len, footer.index_sha256);
    memcpy(footer.magic, PACKED_FOOTER_MAGIC, sizeof footer.magic);
    return emit(packer, index, err) && emit(packer, str_make(&footer, sizeof footer), err);
}

static bool write_all(Packer *packer, const PackOptions *options, Arena *mem,
                      uint8_t digest[SHA256_BYTES], Error *err)
{
    uint64_t engine_size;
    if (!packed_engine_size(&packer->engine, &engine_size, err))
        return gguf_part_blame(&packer->engine, err);
    Buffer index = buffer_make(mem, SIZE_MAX);
    uint64_t parts_end =
        plan_index(packer->model, options->name, engine_size + PACKED_NOTICE_BYTES, &index);
    if (index.overflow)
        return fail(err, "not enough memory to write %s", options->path);

    if (!new_file_start(options->path, mem, &packer->draft, err) ||
        !copy(packer, &packer->engine, engine_size, NULL, err) ||
        !emit_notice(packer, parts_end + index.len + sizeof(PackedFooter), err) ||
        !emit_parts(packer, digest, err))
        return false;
    memcpy(index.ptr, digest, SHA256_BYTES);
    return emit_ending(packer, buffer_str(&index), err) &&
           os_file_make_executable(packer->draft.file, err) && new_file_finish(&packer->draft, err);
}

bool pack_model(const Gguf *model, const PackOptions *options, Arena *mem, uint64_t *size,
                uint8_t model_sha256[SHA256_BYTES], Error *err)
{
    if (!model_name_check(options->name, err))
        return false;
    /* A packed file may be replaced in place, to give its model a new engine. */
    if (!model->packed && !gguf_check_not_input(model, options->path, err))
        return false;
    Packer packer = { .model = model };
    if (!os_file_open(options->engine, &packer.engine.file, &packer.engine.info, err))
        return false;
    bool ok = write_all(&packer, options, mem, model_sha256, err);
    new_file_abandon(&packer.draft);
    os_file_close(packer.engine.file);
    *size = packer.written;
    return ok;
}
