/* BERT's forward pass: every token sees its whole text, and each norm follows its sum. */
#ifndef INT_MODEL_BIDIRECTIONAL_H
#define INT_MODEL_BIDIRECTIONAL_H

#include "int/model/pass.h"

/* Whole texts. There may be more rows than the pass holds, so they go through each layer in parts,
 * and keep their values here in between. */
typedef struct {
    Row *rows;
    bool *in_second_text;
    RowValues residual, queries;
    size_t count;
} WholeTexts;

/* The rows' sequences hold all of their positions. Afterwards the list has only the rows whose
 * `logits` is set, each with its last values as its residual. */
void bidirectional_forward(const Pass *pass, WholeTexts *texts);

#endif
