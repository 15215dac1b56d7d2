/* The small files of a Hugging Face folder, and typed fields of the JSON ones. */
#ifndef GGUF_HF_FOLDER_H
#define GGUF_HF_FOLDER_H

#include "gguf/gguf.h"
#include "rt/json.h"

typedef struct {
    const char *path;
    Arena *mem; /* holds everything that is read */
} Folder;

/* NULL, with an error, if there is no room. */
MUST_USE const char *folder_path(const Folder *folder, Str name, Error *err);
bool folder_has(const Folder *folder, const char *name);
/* An optional file that is absent gives an empty string, or NULL for the JSON object. */
MUST_USE bool folder_read(const Folder *folder, const char *name, GgufNeed need, Str *out,
                          Error *err);
MUST_USE bool folder_read_json(const Folder *folder, const char *name, GgufNeed need,
                               const Json **out, Error *err);

/* As with GGUF metadata, a field that is absent or null leaves *out alone. Errors name the key. */
MUST_USE bool hf_int(const Json *object, const char *key, GgufNeed need, int64_t min, int64_t max,
                     int64_t *out, Error *err);
MUST_USE bool hf_bool(const Json *object, const char *key, bool *out, Error *err);
/* Binary32 bits of a number above zero. */
MUST_USE bool hf_positive_f32(const Json *object, const char *key, GgufNeed need, uint32_t *bits,
                              Error *err);
/* For a switch with one convertible setting: absent, null or `expected`. */
MUST_USE bool hf_expect(const Json *object, const char *key, bool expected, Error *err);

/* True if the value is one of the strings in the list, which ends with NULL. */
bool hf_is_one_of(const Json *value, const char *const *list);

#endif
