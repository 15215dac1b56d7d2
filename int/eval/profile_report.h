/* A profile beside the machine's ceilings, as a table or as JSON. */
#ifndef INT_EVAL_PROFILE_REPORT_H
#define INT_EVAL_PROFILE_REPORT_H

#include "int/eval/ceilings.h"
#include "int/model/profile.h"
#include "rt/json.h"

void ceilings_print(const Ceilings *ceilings);
void ceilings_write_json(JsonWriter *w, const Ceilings *ceilings);

/* The profile covers `runs` equal runs, and the figures are those of one. */
void profile_print(const char *title, const Profile *profile, size_t runs,
                   const Ceilings *ceilings);
void profile_write_json(JsonWriter *w, const Profile *profile, size_t runs,
                        const Ceilings *ceilings);

#endif
