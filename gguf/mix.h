/* llama.cpp's named mixes of tensor types, such as Q4_K_M. */
#ifndef GGUF_MIX_H
#define GGUF_MIX_H

#include "gguf/gguf.h"

typedef enum { BOOST_NONE, BOOST_SMALL, BOOST_MEDIUM } MixBoost;

typedef struct {
    const char *name;
    uint32_t file_type; /* for general.file_type */
    GgufType type;      /* of most matrices */
    MixBoost boost;     /* which of the sensitive ones get more bits */
} Mix;

/* ggml's one number for MXFP4, which llama.cpp gives to a mix for experts. */
enum { FILE_TYPE_MXFP4 = 38 };

#define MIX_NAMES "Q4_K_M Q4_K_S Q5_K_M Q5_K_S Q6_K Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 MXFP4 F16 BF16 F32"

/* In any letter case; Q4_K and Q5_K mean the _M mixes. */
MUST_USE bool mix_find(const char *name, const Mix **out, Error *err);

/* What the choice of types needs to know about a model. */
typedef struct {
    int64_t layers, experts;
    bool tied_output; /* token_embd.weight is also the output matrix */
    bool shares_kv_heads;
} MixModel;

/* False for vectors and for the small tables that no mix quantizes. */
bool mix_applies_to(const GgufTensor *tensor);
/* For a tensor that the mix applies to. Rows that are not whole blocks get a wider type. */
GgufType mix_choose(const Mix *mix, const MixModel *model, const GgufTensor *tensor);

#endif
