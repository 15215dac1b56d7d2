/* SentencePiece's tokenizer.model: a protocol buffer, ModelProto in sentencepiece_model.proto. */
#include "gguf/hf/vocabulary.h"
#include "rt/fixed/ieee.h"
#include "rt/str.h"
#include "rt/utf8.h"

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

/* A field's number and wire type, as they are stored. */
#define TAG(number, wire) ((number) << 3 | (wire))

enum {
    MODEL_PIECE = TAG(1, WIRE_BYTES),
    MODEL_TRAINER = TAG(2, WIRE_BYTES),
    MODEL_NORMALIZER = TAG(3, WIRE_BYTES),
    PIECE_TEXT = TAG(1, WIRE_BYTES),
    PIECE_SCORE = TAG(2, WIRE_FIXED32),
    PIECE_KIND = TAG(3, WIRE_VARINT),
    TRAINER_ALGORITHM = TAG(3, WIRE_VARINT),
    TRAINER_SPACE_AS_SUFFIX = TAG(24, WIRE_VARINT),
    TRAINER_BYTE_FALLBACK = TAG(35, WIRE_VARINT),
    NORMALIZER_CHARACTER_MAP = TAG(2, WIRE_BYTES),
    NORMALIZER_ADDS_PREFIX = TAG(3, WIRE_VARINT),
    NORMALIZER_TRIMS_SPACES = TAG(4, WIRE_VARINT),
    NORMALIZER_ESCAPES_SPACES = TAG(5, WIRE_VARINT),
};

enum { ALGORITHM_UNIGRAM = 1, ALGORITHM_BPE = 2 };

typedef struct {
    uint64_t tag, number;
    Str bytes;
} Field;

static bool take_varint(Str *in, uint64_t *out)
{
    *out = 0;
    uint8_t byte;
    for (unsigned shift = 0; shift < 64 && str_take_u8(in, &byte); shift += 7) {
        *out |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool take_payload(Str *in, Field *field)
{
    uint32_t word = 0;
    switch (field->tag & 7) {
    case WIRE_VARINT:
        return take_varint(in, &field->number);
    case WIRE_FIXED64:
        return str_take_u64le(in, &field->number);
    case WIRE_BYTES:
        return take_varint(in, &field->number) && str_take(in, field->number, &field->bytes);
    case WIRE_FIXED32:
        if (!str_take_u32le(in, &word))
            return false;
        field->number = word;
        return true;
    default:
        return false;
    }
}

static bool take_field(Str *in, Field *field, Error *err)
{
    *field = (Field){ 0 };
    return (take_varint(in, &field->tag) && take_payload(in, field)) ||
           fail(err, "it is cut off, or is not a SentencePiece model");
}

/* Each field starts with its tag and its default, and takes the message's last value for it. */
static bool read_fields(Str message, Field *const *fields, size_t count, Error *err)
{
    for (Field field; message.len;) {
        if (!take_field(&message, &field, err))
            return false;
        for (size_t i = 0; i < count; i++)
            if (fields[i]->tag == field.tag)
                *fields[i] = field;
    }
    return true;
}

static bool read_piece(Str message, int64_t id, Vocabulary *vocabulary, Error *err)
{
    Field text = { .tag = PIECE_TEXT }, score = { .tag = PIECE_SCORE };
    Field kind = { .tag = PIECE_KIND, .number = PIECE_NORMAL };
    Field *const fields[] = { &text, &score, &kind };
    if (!read_fields(message, fields, COUNT_OF(fields), err))
        return false;
    if (kind.number < PIECE_NORMAL || kind.number > PIECE_BYTE || !utf8_is_valid(text.bytes) ||
        !ieee_is_finite(IEEE_F32, (uint32_t)score.number))
        return fail(err, "piece %lld has a bad type, text or score", (long long)id);
    /* Readers split the text around a user-defined token and add a space after it, which
     * SentencePiece does not; so, like llama.cpp's converter, keep that type for added tokens. */
    PieceType type = kind.number == PIECE_USER_DEFINED ? PIECE_NORMAL : (PieceType)kind.number;
    if (!vocabulary_set(vocabulary, id, text.bytes, type, err))
        return false;
    vocabulary->scores_f32[id] = (uint32_t)score.number;
    return true;
}

static bool check_trainer(Str message, Error *err)
{
    Field algorithm = { .tag = TRAINER_ALGORITHM, .number = ALGORITHM_UNIGRAM };
    Field suffix = { .tag = TRAINER_SPACE_AS_SUFFIX }, fallback = { .tag = TRAINER_BYTE_FALLBACK };
    Field *const fields[] = { &algorithm, &suffix, &fallback };
    if (!read_fields(message, fields, COUNT_OF(fields), err))
        return false;
    if (algorithm.number != ALGORITHM_BPE)
        return fail(err, "its model_type is %s, and only BPE is supported",
                    algorithm.number == ALGORITHM_UNIGRAM ? "unigram" : "word or character");
    if (suffix.number)
        return fail(err, "treat_whitespace_as_suffix is not supported");
    return fallback.number || fail(err, "a model without byte_fallback is not supported");
}

static bool read_normalizer(Str message, Vocabulary *vocabulary, Error *err)
{
    Field map = { .tag = NORMALIZER_CHARACTER_MAP };
    Field prefix = { .tag = NORMALIZER_ADDS_PREFIX, .number = true };
    Field trims = { .tag = NORMALIZER_TRIMS_SPACES, .number = true };
    Field escapes = { .tag = NORMALIZER_ESCAPES_SPACES, .number = true };
    Field *const fields[] = { &map, &prefix, &trims, &escapes };
    if (!read_fields(message, fields, COUNT_OF(fields), err))
        return false;
    vocabulary->space_prefix = prefix.number != 0;
    if (map.bytes.len)
        return fail(err, "a normalization rule other than identity is not supported");
    if (trims.number)
        return fail(err, "remove_extra_whitespaces is not supported");
    return escapes.number || fail(err, "a model without escape_whitespaces is not supported");
}

bool vocabulary_read_sentencepiece(Str model, Vocabulary *vocabulary, Error *err)
{
    vocabulary->is_sentencepiece = true;
    vocabulary->split_rule = "default";
    Str trainer = { 0 }, normalizer = { 0 };
    int64_t count = 0;
    for (Field field; model.len;) {
        if (!take_field(&model, &field, err) ||
            (field.tag == MODEL_PIECE && !read_piece(field.bytes, count++, vocabulary, err)))
            return false;
        if (field.tag == MODEL_TRAINER)
            trainer = field.bytes;
        if (field.tag == MODEL_NORMALIZER)
            normalizer = field.bytes;
    }
    if (!count || !trainer.len)
        return fail(err, "it is cut off, or is not a SentencePiece model");
    return check_trainer(trainer, err) && read_normalizer(normalizer, vocabulary, err);
}
