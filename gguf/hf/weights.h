/* Maps a checkpoint's tensors to GGUF's names and layouts. */
#ifndef GGUF_HF_WEIGHTS_H
#define GGUF_HF_WEIGHTS_H

#include "gguf/encode.h"
#include "gguf/hf/config.h"
#include "gguf/hf/safetensors.h"

/* Fails on a tensor that is missing, has the wrong shape or type, or has no place in the model.
 * The result borrows from config and checkpoint. */
MUST_USE bool hf_plan_weights(const HfConfig *config, Safetensors *checkpoint, const Mix *mix,
                              Arena *mem, EncodeSource *out, Error *err);

#endif
