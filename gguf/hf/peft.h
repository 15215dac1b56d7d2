/* Turns the folder of a PEFT LoRA adapter into llama.cpp's GGUF form. */
#ifndef GGUF_HF_PEFT_H
#define GGUF_HF_PEFT_H

#include "gguf/encode.h"
#include "gguf/hf/folder.h"

/* Whether it holds an adapter, and not a whole model. */
bool peft_is_adapter(const Folder *folder);

/* `base` is the model that it was trained on, as a GGUF file or a folder with config.json; NULL for
 * the folder that the adapter names. A name that is not empty becomes general.name. */
MUST_USE bool peft_convert(const Folder *folder, const char *base, Str name,
                           const EncodeOptions *options, Error *err);

/* The parts of that which parse. */

typedef struct {
    uint32_t alpha_f32; /* the scale is this over a tensor's rank */
} PeftConfig;

/* Fails, naming the field, on anything that is more than a plain LoRA. */
MUST_USE bool peft_read_config(const Json *json, PeftConfig *out, Error *err);

typedef struct {
    char gguf_name[GGUF_NAME_SIZE];
    bool
        transposed; /* the token table's first matrix, which GGUF keeps with a row for each token */
    bool rotated;   /* its rows are the channels of queries or keys */
} PeftTensor;

/* False if the tensor has no place in an adapter. */
MUST_USE bool peft_name_tensor(Str name, PeftTensor *out);

#endif
