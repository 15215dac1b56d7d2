#include "gguf/encode.h"

#include "gguf/quantize.h"
#include "rt/platform.h"
#include "rt/str.h"

enum {
    PIECE_VALUES = 1 << 18, /* a multiple of every block size */
    PIECES_PER_THREAD = 8,
    MAX_PIECES = 128, /* with two buffers of 1 MiB each, this bounds the memory */
    QUANTIZATION_VERSION = 2,
};

/* A run of one tensor's values, the unit of work. */
typedef struct {
    const EncodeTensor *tensor;
    uint64_t first;
    size_t count;
    uint8_t *bytes; /* first the input, then the output */
    uint32_t *f32_bits;
    bool ok;
    Error err;
} Piece;

typedef struct {
    const EncodeSource *source;
    Piece *pieces;
    size_t capacity;
    size_t next_tensor;
    uint64_t next_value;
} Batch;

static bool encode_piece(const EncodeSource *source, Piece *piece)
{
    const EncodeTensor *tensor = piece->tensor;
    if (!source->read(source->context, tensor, piece->first, piece->count, piece->bytes,
                      &piece->err))
        return false;
    if (!dequantize_row(tensor->input.type, piece->bytes, piece->count, piece->f32_bits))
        return fail(&piece->err, "tensor %s holds a NaN or an infinity", tensor->input.name);
    return tensor->output_type == tensor->input.type ||
           quantize_row(tensor->output_type, piece->f32_bits, piece->count, piece->bytes) ||
           fail(&piece->err, "tensor %s holds a value too large for %s", tensor->input.name,
                gguf_type_info(tensor->output_type)->name);
}

static void piece_task(void *context, size_t index, size_t worker)
{
    (void)worker;
    Batch *batch = context;
    batch->pieces[index].ok = encode_piece(batch->source, &batch->pieces[index]);
}

/* Returns how many pieces were filled in; 0 at the end. */
static size_t next_pieces(Batch *batch)
{
    size_t count = 0;
    while (count < batch->capacity && batch->next_tensor < batch->source->tensor_count) {
        Piece *piece = &batch->pieces[count++];
        piece->tensor = &batch->source->tensors[batch->next_tensor];
        piece->first = batch->next_value;
        piece->count = MIN(piece->tensor->input.values - piece->first, (size_t)PIECE_VALUES);
        batch->next_value += piece->count;
        if (batch->next_value == piece->tensor->input.values) {
            batch->next_tensor++;
            batch->next_value = 0;
        }
    }
    return count;
}

static bool allocate_pieces(Batch *batch, size_t threads, Arena *mem)
{
    batch->capacity = MIN(threads * PIECES_PER_THREAD, (size_t)MAX_PIECES);
    batch->pieces = ARENA_ARRAY(mem, Piece, batch->capacity);
    for (size_t i = 0; batch->pieces && i < batch->capacity; i++) {
        batch->pieces[i].bytes = arena_array(mem, PIECE_VALUES, sizeof(uint32_t));
        batch->pieces[i].f32_bits = ARENA_ARRAY(mem, uint32_t, PIECE_VALUES);
        if (!batch->pieces[i].bytes || !batch->pieces[i].f32_bits)
            return false;
    }
    return batch->pieces != NULL;
}

static bool write_tensors(GgufWriter *writer, const EncodeSource *source,
                          const EncodeOptions *options, Arena *mem, Error *err)
{
    Batch batch = { .source = source };
    if (!allocate_pieces(&batch, pool_threads(options->pool), mem))
        return fail(err, "out of memory for the conversion's buffers");
    uint64_t done = 0, total = 0;
    for (size_t i = 0; i < source->tensor_count; i++)
        total += source->tensors[i].input.values;
    for (size_t count; (count = next_pieces(&batch)) != 0;) {
        pool_for(options->pool, count, piece_task, &batch);
        for (const Piece *piece = batch.pieces; piece < batch.pieces + count; piece++) {
            if (!piece->ok)
                return fail(err, "%s", piece->err.text);
            if (!gguf_write_data(writer, piece->bytes,
                                 gguf_row_bytes(piece->tensor->output_type, piece->count), err))
                return false;
            done += piece->count;
        }
        if (options->progress && !options->progress(options->progress_context, done, total))
            return fail(err, "interrupted; %s was not written", options->path);
    }
    return true;
}

/* This keeps a slip of the arguments from destroying the weights or the configuration. */
static bool check_replaceable(const char *path, Error *err)
{
    FileInfo info;
    if (!os_path_info(path, &info, err) || info.kind != FILE_REGULAR || !info.size)
        return true;
    OsFile file;
    if (!os_file_open(path, &file, NULL, err))
        return false;
    uint8_t magic[4];
    bool is_gguf = os_file_read_at(file, 0, magic, sizeof magic, err) &&
                   str_equal_c(str_make(magic, sizeof magic), "GGUF");
    os_file_close(file);
    return is_gguf || fail(err, "%s exists and is not a GGUF file, so it is not replaced", path);
}

bool encode_model(GgufWriter *writer, const EncodeSource *source, const EncodeOptions *options,
                  Arena *mem, Error *err)
{
    gguf_put_u32(writer, "general.quantization_version", QUANTIZATION_VERSION);
    gguf_put_u32(writer, "general.file_type", options->mix->file_type);
    for (size_t i = 0; i < source->tensor_count; i++) {
        const GgufTensor *input = &source->tensors[i].input;
        gguf_put_tensor(writer, input->name, source->tensors[i].output_type, input->dim_count,
                        input->dims);
    }
    return check_replaceable(options->path, err) &&
           gguf_writer_start_file(writer, options->path, err) &&
           write_tensors(writer, source, options, mem, err) &&
           source->check_unchanged(source->context, err) && gguf_writer_finish(writer, err);
}
