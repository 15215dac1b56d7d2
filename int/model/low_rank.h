/* Computes what LoRA adapters add to products and to look-ups. */
#ifndef INT_MODEL_LOW_RANK_H
#define INT_MODEL_LOW_RANK_H

#include "int/model/pass.h"

/* Takes the pass's operand through the first matrix of each of the linears' changes. */
void low_rank_prepare(Pass *pass, const Linear *const *linears, size_t count);
/* After that, adds the changes to `columns` results of a strip, for each row. */
void low_rank_add(const Pass *pass, const LowRank *changes, size_t strip, size_t columns,
                  StripValues *results, size_t worker);

/* Adds the token table's changes to x, the look-up of one of the pass's rows. */
void low_rank_add_to_token(const Pass *pass, size_t row, Value *x);

#endif
