/* The instructions that the interpreter knows. */
#ifndef TESTS_NVIDIA_PTX_FORMS_H
#define TESTS_NVIDIA_PTX_FORMS_H

#include "tests/nvidia/ptx/program.h"

/* `operands` lists the outputs, then '=', then the inputs:
 *   p h r l  a predicate, or 16, 32 or 64 bits     w  a register of at least detail.bits
 *   W        one of at least detail.count bits     [  an address
 *   { }      braces                                L  a label
 *   m        the mask of all lanes                 z  zero
 *   |        "|predicate", which is optional
 * and, unwritten in the text:  c  the carry flag;  0  zero;  _  an output that nothing reads. */
enum { MAX_SIGNATURE = 28 };

typedef struct {
    Step *run; /* NULL if it only has a flow */
    char operands[MAX_SIGNATURE];
    Detail detail;
    Flow flow;
    bool needs_warp;
} Form;

typedef struct {
    const char *name, *operands;
    Step *run;
} LanewiseForm;

/* Those whose lanes do not meet, and which touch no memory. It ends with a NULL name. */
extern const LanewiseForm ptx_lanewise_forms[];

/* `packing` says where a mov has braces: 0 for nowhere, or their count of elements, negative if
 * they are the output. */
MUST_USE bool ptx_find_form(Str mnemonic, int packing, Form *form);

enum { SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_BUTTERFLY, SHUFFLE_INDEX };
enum { VOTE_ALL, VOTE_ANY, VOTE_UNIFORM, VOTE_BALLOT };
enum { COMBINE_ADD, COMBINE_MIN, COMBINE_MAX, COMBINE_AND, COMBINE_OR, COMBINE_XOR };
enum { COMBINE_EXCHANGE = COMBINE_XOR + 1, COMBINE_SWAP_IF_EQUAL };

/* Of two values of detail->bits, by detail->mode up to COMBINE_EXCHANGE. */
uint64_t ptx_combine(const Detail *detail, uint64_t old, uint64_t value);

Step ptx_convert, ptx_split, ptx_load_memory, ptx_store_memory, ptx_atomic, ptx_prefetch;
Step ptx_shuffle, ptx_vote, ptx_reduce, ptx_multiply_tile, ptx_dot_four, ptx_sync_warp;

/* What linking adds: a copy of the active lanes, and the two ends of a guarded instruction. */
Step ptx_commit_32, ptx_commit_64, ptx_begin_guard, ptx_end_guard;

#endif
