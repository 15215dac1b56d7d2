/* The files here are laid out byte by byte, without the writer, so that any of them can be wrong.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gguf/gguf.h"
#include "rt/buffer.h"
#include "rt/sha256.h"
#include "rt/str.h"
#include "tests/harness.h"

#define HUGE_COUNT (UINT64_C(1) << 61)

static Buffer file;
static Error err;

static void number(uint64_t value, size_t width)
{
    buffer_append(&file, str_make(&value, width));
}

static void string(const char *text)
{
    number(str_from_c(text).len, 8);
    buffer_append_c(&file, text);
}

static void begin(uint32_t version, uint64_t tensors, uint64_t keys)
{
    file = buffer_make(test_arena(), SIZE_MAX);
    buffer_append_c(&file, "GGUF");
    number(version, 4);
    number(tensors, 8);
    number(keys, 8);
}

static void key(const char *name, GgufValueType type)
{
    string(name);
    number(type, 4);
}

static void scalar(const char *name, GgufValueType type, uint64_t bits)
{
    key(name, type);
    number(bits, gguf_value_bytes(type));
}

static void text(const char *name, const char *value)
{
    key(name, GGUF_VALUE_STRING);
    string(value);
}

static void array_head(GgufValueType type, uint64_t count)
{
    number(type, 4);
    number(count, 8);
}

static void tensor(const char *name, uint32_t type, uint64_t columns, uint64_t rows,
                   uint64_t offset)
{
    string(name);
    number(2, 4);
    number(columns, 8);
    number(rows, 8);
    number(type, 4);
    number(offset, 8);
}

/* Pads, then appends bytes that count up from `first`. */
static void data(size_t alignment, size_t len, size_t first)
{
    while (file.len % alignment)
        number(0, 1);
    for (size_t i = 0; i < len; i++)
        number(first + i, 1);
}

static Gguf *opened(void)
{
    Gguf *gguf = NULL;
    CHECK_OK(gguf_open_memory(test_exact(file.ptr, file.len), &gguf, &err), err);
    return gguf;
}

static void refused_bytes(Str bytes, const char *cause)
{
    Gguf *gguf;
    CHECK_MSG(!gguf_open_memory(test_exact(bytes.ptr, bytes.len), &gguf, &err), "no \"%s\"", cause);
    CHECK_CONTAINS(err.text, cause);
}

static void refused(const char *cause)
{
    refused_bytes(buffer_str(&file), cause);
}

static uint8_t byte_of(const Gguf *gguf, const char *name, uint64_t offset)
{
    uint8_t byte = 0;
    const GgufTensor *found = gguf_find_tensor(gguf, name);
    CHECK(found);
    CHECK_OK(gguf_read_tensor(gguf, found, offset, 1, &byte, &err), err);
    return byte;
}

static int64_t integer(const Gguf *gguf, const char *name)
{
    int64_t value = 77;
    CHECK_OK(gguf_get_int(gguf, name, GGUF_OPTIONAL, INT64_MIN, INT64_MAX, &value, &err), err);
    return value;
}

TEST(gguf_reads_values_of_every_width_in_both_versions)
{
    for (uint32_t version = 2; version <= 3; version++) {
        begin(version, 0, 11);
        scalar("u8", GGUF_VALUE_U8, 255);
        scalar("i8", GGUF_VALUE_I8, 255);
        key("nested", GGUF_VALUE_ARRAY);
        array_head(GGUF_VALUE_ARRAY, 1);
        array_head(GGUF_VALUE_STRING, 1);
        string("inner");
        scalar("i16", GGUF_VALUE_I16, 0x8000);
        scalar("u32", GGUF_VALUE_U32, UINT32_MAX);
        scalar("i64", GGUF_VALUE_I64, UINT64_C(1) << 63);
        scalar("f64", GGUF_VALUE_F64, 0x3ee4f8b588e368f1); /* 1e-5 */
        scalar("f64.large", GGUF_VALUE_F64, 0xffe0000000000000);
        scalar("bool", GGUF_VALUE_BOOL, 1);
        text("empty", "");
        key("layers", GGUF_VALUE_ARRAY);
        array_head(GGUF_VALUE_U16, 2);
        number(0x00090004, 4);

        Gguf *gguf = opened();
        CHECK_EQ(integer(gguf, "u8"), 255);
        CHECK_EQ(integer(gguf, "i8"), -1);
        CHECK_EQ(integer(gguf, "i16"), INT16_MIN);
        CHECK_EQ(integer(gguf, "u32"), UINT32_MAX);
        CHECK_EQ(integer(gguf, "i64"), INT64_MIN);
        CHECK_EQ(integer(gguf, "absent"), 77);
        CHECK_STR(gguf_find_entry(gguf, "nested")->value.arrays[0].strings[0], "inner");
        uint32_t bits = 0;
        CHECK(gguf_get_f32(gguf, "f64", GGUF_REQUIRED, &bits, &err) && bits == 0x3727c5ac);
        CHECK(gguf_get_f32(gguf, "f64.large", GGUF_REQUIRED, &bits, &err) && bits == 0xff800000);
        bool flag = false;
        CHECK(gguf_get_bool(gguf, "bool", GGUF_REQUIRED, &flag, &err) && flag);
        Str value = STR("default");
        CHECK(gguf_get_string(gguf, "empty", GGUF_REQUIRED, &value, &err) && !value.len);
        int64_t layers[2];
        CHECK(gguf_get_layer_ints(gguf, "layers", GGUF_REQUIRED, 1, 9, 2, layers, &err));
        CHECK(layers[0] == 4 && layers[1] == 9);
        CHECK(gguf_get_layer_ints(gguf, "u8", GGUF_REQUIRED, 1, 255, 2, layers, &err));
        CHECK(layers[0] == 255 && layers[1] == 255);
        gguf_close(gguf);
    }
}

TEST(gguf_getters_name_the_key_of_a_wrong_value)
{
    begin(3, 0, 4);
    text("word", "7");
    scalar("big", GGUF_VALUE_U64, UINT64_MAX);
    scalar("flag", GGUF_VALUE_BOOL, 2);
    key("list", GGUF_VALUE_ARRAY);
    array_head(GGUF_VALUE_I8, 2);
    number(0xff01, 2);
    Gguf *gguf = opened();
    int64_t values[3];
    GgufArray array;
    bool flag;
    CHECK(!gguf_get_int(gguf, "absent", GGUF_REQUIRED, 0, 9, values, &err));
    CHECK_CONTAINS(err.text, "absent is missing");
    CHECK(!gguf_get_int(gguf, "word", GGUF_OPTIONAL, 0, 9, values, &err));
    CHECK_CONTAINS(err.text, "word should be one integer, but it is of type string");
    CHECK(!gguf_get_int(gguf, "big", GGUF_OPTIONAL, 0, INT64_MAX, values, &err));
    CHECK_CONTAINS(err.text, "big is 18446744073709551615");
    CHECK(!gguf_get_bool(gguf, "flag", GGUF_OPTIONAL, &flag, &err));
    CHECK(!gguf_get_strings(gguf, "word", GGUF_OPTIONAL, &array, &err));
    CHECK(!gguf_get_f32s(gguf, "list", GGUF_OPTIONAL, &array, &err));
    CHECK_CONTAINS(err.text, "an array of i8");
    CHECK(!gguf_get_layer_ints(gguf, "list", GGUF_OPTIONAL, -1, 9, 3, values, &err));
    CHECK_CONTAINS(err.text, "2 values for 3 layers");
    CHECK(!gguf_get_layer_ints(gguf, "list", GGUF_OPTIONAL, 0, 9, 2, values, &err));
    CHECK_CONTAINS(err.text, "list is -1, outside 0 to 9");
    gguf_close(gguf);
}

/* The filler moves the end of the head through every remainder, zero included. */
TEST(gguf_finds_data_at_any_alignment_without_final_padding)
{
    char filler[65] = "";
    for (size_t len = 0; len < 64; filler[len++] = 'x') {
        for (size_t alignment = 1; alignment <= 64; alignment *= 2) {
            begin(3, 2, 2);
            text("filler", filler);
            scalar(alignment == 32 ? "other" : "general.alignment", GGUF_VALUE_U32, alignment);
            tensor("second", GGUF_Q4_0, 32, 1, 64);
            tensor("first", GGUF_F32, 3, 1, 0);
            data(alignment, 64 + 18, 1);
            Gguf *gguf = opened();
            CHECK_EQ(byte_of(gguf, "first", 0), 1);
            CHECK_EQ(byte_of(gguf, "second", 17), 82);
            CHECK(!gguf_find_tensor(gguf, "third"));
            gguf_close(gguf);
        }
    }
}

TEST(gguf_says_what_another_kind_of_file_is)
{
    refused_bytes(STR(""), "empty file");
    refused_bytes(STR("version https://git-lfs.github.com/spec/v1\noid sha256:00\n"),
                  "LFS pointer");
    refused_bytes(STR("\n<!DOCTYPE html><title>404</title>"), "HTML");
    refused_bytes(STR("\xef\xbb\xbf{\"error\":\"gated\"}"), "JSON");
    refused_bytes(STR("Entry not found"), "text file");
    refused_bytes(STR("PK\3\4\0\0\0\0"), "zip");
    refused_bytes(STR("\x80\2\0\0\0\0\0\0{\"a\":"), "safetensors");
    refused_bytes(STR("tjgg\3\0\0\0"), "old GGML");
    refused_bytes(STR("\1\2\3\4\5"), "does not start with");
    begin(1, 0, 0);
    refused("version 1");
    begin(4, 0, 0);
    refused("version 4");
    begin(0x03000000, 0, 0);
    refused("big-endian");
}

TEST(gguf_refuses_a_file_cut_at_any_byte)
{
    begin(3, 1, 2);
    text("name", "value");
    key("list", GGUF_VALUE_ARRAY);
    array_head(GGUF_VALUE_STRING, 1);
    string("item");
    tensor("t", GGUF_F16, 4, 4, 0);
    data(32, 32, 0);
    gguf_close(opened());
    for (size_t len = 4; len < file.len; len++)
        refused_bytes(str_make(file.ptr, len), "cut off");
    CHECK_CONTAINS(err.text, "need 192 bytes, but it has 191");
}

TEST(gguf_refuses_counts_beyond_the_file)
{
    begin(3, HUGE_COUNT, 0);
    refused("tensors declared");
    begin(3, 0, UINT64_MAX);
    refused("keys declared");
    static const GgufValueType types[] = { GGUF_VALUE_U64, GGUF_VALUE_STRING, GGUF_VALUE_ARRAY };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        begin(3, 0, 1);
        key("list", GGUF_VALUE_ARRAY);
        array_head(types[i], HUGE_COUNT);
        refused("list: 2305843009213693952 ");
    }
    begin(3, 0, 1);
    key("word", GGUF_VALUE_STRING);
    number(UINT64_MAX, 8);
    refused("word: 18446744073709551615 bytes needed");
}

TEST(gguf_refuses_bad_metadata)
{
    begin(3, 0, 1);
    text("", "value");
    refused("key 1 is empty");
    begin(3, 0, 3);
    text("same", "1");
    text("other", "2");
    text("same", "3");
    refused("twice: same");
    begin(3, 0, 1);
    key("odd", GGUF_VALUE_TYPES);
    refused("odd: unknown value type 13");
    begin(3, 0, 1);
    key("deep", GGUF_VALUE_ARRAY);
    for (int depth = 0; depth < 100; depth++)
        array_head(GGUF_VALUE_ARRAY, 1);
    refused("nested");
    begin(3, 0, 1);
    scalar("general.alignment", GGUF_VALUE_U32, 0);
    refused("general.alignment is 0");
    begin(3, 0, 1);
    scalar("general.alignment", GGUF_VALUE_U32, 24);
    refused("power of two");
    begin(3, 0, 1);
    text("general.alignment", "32");
    refused("should be one integer");
}

TEST(gguf_refuses_bad_tensors)
{
    static const struct {
        const char *name;
        GgufType type;
        uint64_t columns, rows, offset;
        const char *cause;
    } cases[] = {
        { "t", GGUF_F32, 0, 1, 64, "t: dimension 0 is 0" },
        { "t", GGUF_F32, 1, UINT64_MAX, 64, "t: dimension 1 is -1" },
        { "t", GGUF_F32, HUGE_COUNT, 8, 64, "values overflows" },
        { "t", GGUF_F32, HUGE_COUNT, 2, 64, "bytes overflows" },
        { "t", GGUF_F32, 8, 1, UINT64_MAX - 31, "offset overflows" },
        { "t", GGUF_F32, HUGE_COUNT, 1, HUGE_COUNT * 4, "offset overflows" },
        { "t", GGUF_Q4_K, 128, 2, 64, "128 values is not whole Q4_K blocks" },
        { "t", GGUF_F32, 1, 1, 68, "not aligned" },
        { "t", GGUF_F32, 1, 1, 32, "overlaps" },
        { "t", GGUF_F32, 1, 1, 0, "overlaps" },
        { "t", GGUF_F32, 1, 1, 256, "cut off" },
        { "good", GGUF_F32, 1, 1, 64, "good appears twice" },
        { "", GGUF_F32, 1, 1, 64, "name is empty" },
        { "a\nb", GGUF_F32, 1, 1, 64, "control character" },
        { "0123456789012345678901234567890123456789012345678901234567890123", GGUF_F32, 1, 1, 64,
          "longer than 63" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin(3, 2, 0);
        tensor("good", GGUF_F32, 16, 1, 0);
        tensor(cases[i].name, cases[i].type, cases[i].columns, cases[i].rows, cases[i].offset);
        data(32, 256, 0);
        refused(cases[i].cause);
    }
    begin(3, 1, 0);
    string("t");
    number(5, 4);
    data(32, 256, 0);
    refused("5 dimensions");
}

TEST(gguf_opens_unsupported_types_and_names_them)
{
    static const struct {
        uint32_t type;
        const char *name;
    } cases[] = { { 9, "9, Q8_1" },
                  { 31, "Q4_0_4_4 (retired)" },
                  { 139, "IQ4_K (ik_llama.cpp)" },
                  { UINT32_MAX, "4294967295, unknown" } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin(3, 1, 0);
        tensor("blk.0.odd", cases[i].type, 32, 1, 0);
        data(32, 36, 0);
        Gguf *gguf = opened();
        CHECK(!gguf_check_tensor_type(gguf_tensor_at(gguf, 0), &err));
        CHECK_CONTAINS(err.text, "blk.0.odd");
        CHECK_CONTAINS(err.text, cases[i].name);
        CHECK_CONTAINS(err.text, "these are: F32 F16 Q4_0");
        CHECK_CONTAINS(err.text, "BF16 MXFP4");
        gguf_close(gguf);
    }
}

TEST(gguf_says_why_a_file_is_not_a_model)
{
    static const struct {
        const char *key, *value, *kind;
        uint64_t tensors;
    } cases[] = {
        { "general.architecture", "clip", "mmproj", 1 },
        { "general.type", "adapter", "LoRA", 1 },
        { "general.type", "imatrix", "importance matrix", 1 },
        { "tokenizer.ggml.tokens", "", "vocabulary-only", 0 },
        { "general.architecture", "llama", "without tensors", 0 },
        { "general.type", "model", "without general.architecture", 1 },
        { "general.architecture", "llama", NULL, 1 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        begin(3, cases[i].tensors, 1);
        text(cases[i].key, cases[i].value);
        if (cases[i].tensors) {
            tensor("t", GGUF_F32, 1, 1, 0);
            data(32, 4, 0);
        }
        Gguf *gguf = opened();
        CHECK_EQ(gguf_check_runnable(gguf, &err), !cases[i].kind);
        if (cases[i].kind)
            CHECK_CONTAINS(err.text, cases[i].kind);
        gguf_close(gguf);
    }
}

/* A part of three, with one tensor or none. */
static const char *write_part(const char *path, uint64_t index, uint64_t total, const char *name)
{
    begin(3, name != NULL, 3);
    scalar("split.no", GGUF_VALUE_U16, index);
    scalar("split.count", GGUF_VALUE_U16, 3);
    scalar("split.tensors.count", GGUF_VALUE_I32, total);
    if (name) {
        tensor(name, GGUF_F32, 1, 1, 0);
        data(32, 4, 10 * index);
    }
    return test_temp_file(path, buffer_str(&file));
}

static void refused_path(const char *path, const char *cause)
{
    Gguf *gguf;
    CHECK(!gguf_open(path, &gguf, &err));
    CHECK_CONTAINS(err.text, cause);
}

TEST(gguf_joins_and_hashes_split_files)
{
    const char *const names[] = { "a b-00001-of-00003.gguf", "a b-00002-of-00003.gguf",
                                  "a b-00003-of-00003.gguf" };
    const char *first = write_part(names[0], 0, 2, NULL);
    refused_path(first, names[1]);
    refused_path(write_part(names[1], 1, 2, "x"),
                 "give the one whose name ends in -00001-of-00003.gguf");
    refused_path(write_part("renamed.gguf", 0, 2, NULL), "its name must end in");
    write_part(names[2], 1, 2, "y");
    refused_path(first, "says it is part 2 of 3");
    write_part(names[2], 2, 3, "y");
    refused_path(first, "do not fit split.tensors.count");
    write_part(names[2], 2, 2, NULL);
    refused_path(first, "the parts hold 1 tensors");
    write_part(names[2], 2, 2, "x");
    refused_path(first, "x appears twice");
    write_part(names[2], 2, 2, "y");

    Gguf *gguf = NULL;
    CHECK_OK(gguf_open(first, &gguf, &err), err);
    CHECK_EQ(byte_of(gguf, "x", 1), 11);
    CHECK_EQ(byte_of(gguf, "y", 3), 23);
    Buffer all = buffer_make(test_arena(), SIZE_MAX);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        buffer_append(&all, test_read_file(test_temp_path(names[i])));
    CHECK_EQ(gguf_total_size(gguf), all.len);
    uint8_t digest[SHA256_BYTES], expected[SHA256_BYTES];
    sha256(all.ptr, all.len, expected);
    _Atomic bool cancel = false;
    CHECK_OK(gguf_sha256(gguf, &cancel, digest, &err), err);
    CHECK_BYTES(digest, expected, sizeof digest);
    atomic_store(&cancel, true);
    CHECK(!gguf_sha256(gguf, &cancel, digest, &err));
    gguf_close(gguf);
}

/* The file is sparse, named like an Ollama blob, and reached through a link. */
TEST(gguf_reads_past_4_gib_and_notices_changes)
{
    begin(3, 1, 0);
    tensor("far", GGUF_F32, 8, 1, 5 * GIB);
    data(32, 0, 0);
    const char *blob = test_temp_file("sha256-00ff", buffer_str(&file)),
               *link = test_temp_path("link");
    int descriptor = open(blob, O_WRONLY);
    CHECK_EQ(pwrite(descriptor, "!", 1, (off_t)(file.len + 5 * GIB + 31)), 1);
    CHECK_EQ(symlink(blob, link), 0);
    Gguf *gguf = NULL;
    CHECK_OK(gguf_open(link, &gguf, &err), err);
    CHECK_EQ(byte_of(gguf, "far", 31), '!');
    CHECK_OK(gguf_check_unchanged(gguf, &err), err);

    CHECK_EQ(futimens(descriptor, (struct timespec[]){ { 1, 0 }, { 1, 0 } }), 0);
    CHECK(!gguf_check_unchanged(gguf, &err));
    CHECK_EQ(ftruncate(descriptor, 100), 0);
    uint8_t byte;
    CHECK(!gguf_read_tensor(gguf, gguf_tensor_at(gguf, 0), 0, 1, &byte, &err));
    close(descriptor);
    gguf_close(gguf);
    refused_path(test_temp_path(""), "is a folder");
}

TEST(gguf_keeps_the_cause_when_the_path_is_long)
{
    char name[250] = "";
    memset(name, 'x', sizeof name - 1);
    refused_path(test_temp_file(name, STR("")), "xxx: this is an empty file, not a GGUF file");
}
