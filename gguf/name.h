/* What a model is called. */
#ifndef GGUF_NAME_H
#define GGUF_NAME_H

#include "rt/base.h"

enum { MODEL_NAME_MAX_BYTES = 255 };

/* The path without its folder, ".gguf" and a split model's "-00001-of-00003". */
Str model_name_of_path(const char *path);
/* A name goes into logs, JSON and metrics, and must come back the same. */
MUST_USE bool model_name_check(Str name, Error *err);

#endif
