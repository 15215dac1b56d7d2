/* Runs the rows that have been planned for the seats, and gives each job its tokens. A token is
 * always sampled from the model's own logits: a guess only decides whether the next row's logits
 * are of any use. */
#ifndef INT_DECODE_SCHEDULE_STEP_H
#define INT_DECODE_SCHEDULE_STEP_H

#include "int/decode/schedule/seat.h"

typedef struct {
    Instance *instance;
    size_t max_rows, max_logit_rows; /* each is at least one for every seat */
    Row *rows;
    int32_t *logits;
    Sampler **samplers; /* one for each job that may be sampled at once */
    size_t sampler_count;
} Stepper;

size_t stepper_size(const TextModel *model);
/* Nearly all of that: the logits and the samplers. */
size_t stepper_vocabulary_bytes(size_t vocab, size_t sequences, size_t threads);
/* mem has room for stepper_size(). */
void stepper_init(Stepper *stepper, const Target *target, Arena *mem);

/* Of the seat's planned rows, those that give logits. They are the last. */
size_t seat_logit_rows(const Seat *seat);

/* Every seat has rows, and has reserved their positions. Wrong guesses are taken back. If the
 * instance fails, no job gets anything, and their sequences are emptied. */
void stepper_run(Stepper *stepper, Seat *const *seats, size_t count);

#endif
