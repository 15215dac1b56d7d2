/* Reads a mnemonic's suffixes. */
#include "tests/nvidia/ptx/forms.h"

#include "rt/format.h"
#include "rt/str.h"

/* Takes "word" or ".word", which must end at a dot or at the end. */
static bool take(Str *rest, const char *word)
{
    Str after = *rest;
    if (!str_take_prefix(&after, str_from_c(word)) || (after.len && after.ptr[0] != '.'))
        return false;
    *rest = after;
    return true;
}

/* The list ends with NULL. */
static bool take_one_of(Str *rest, const char *const *words, uint8_t *index)
{
    for (uint8_t i = 0; words[i]; i++) {
        if (take(rest, words[i])) {
            *index = i;
            return true;
        }
    }
    return false;
}

#define ONE_OF(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* `kinds` has those of 'u', 's' and 'b' that may begin it. */
static bool take_type(Str *rest, const char *kinds, uint8_t *bits, bool *is_signed)
{
    for (; *kinds; kinds++) {
        for (unsigned width = 8; width <= 64; width *= 2) {
            char name[8];
            format_text(name, sizeof name, ".%c%u", *kinds, width);
            if (take(rest, name)) {
                *bits = (uint8_t)width;
                *is_signed = *kinds == 's';
                return true;
            }
        }
    }
    return false;
}

static bool take_two_signs(Str *rest, uint8_t bits, Detail *d)
{
    uint8_t first, second;
    return take_type(rest, "us", &first, &d->is_signed) && first == bits &&
           take_type(rest, "us", &second, &d->other_is_signed) && second == bits;
}

static bool set(Form *form, Step *run, const char *operands)
{
    form->run = run;
    return format_text(form->operands, MAX_SIGNATURE, "%s", operands) < MAX_SIGNATURE;
}

static void take_space(Str *rest, Detail *d)
{
    if (take_one_of(rest, ONE_OF(".global", ".shared", ".param"), &d->space))
        d->space += SPACE_GLOBAL;
}

static bool load_or_store(Str *rest, bool loads, Form *form)
{
    Detail *d = &form->detail;
    bool is_volatile = take(rest, ".volatile");
    take_space(rest, d);
    if (loads && !is_volatile && d->space == SPACE_GLOBAL)
        take(rest, ".nc");
    d->count = take(rest, ".v2") ? 2 : take(rest, ".v4") ? 4 : 1;
    if (!take_type(rest, "usb", &d->bits, &d->is_signed) || d->bits * d->count > 128)
        return false;
    if (loads)
        return set(form, ptx_load_memory,
                   d->count == 1   ? "w=["
                   : d->count == 2 ? "{ww}=["
                                   : "{wwww}=[");
    return d->space != SPACE_PARAMETER && set(form, ptx_store_memory,
                                              d->count == 1   ? "=[w"
                                              : d->count == 2 ? "=[{ww}"
                                                              : "=[{wwww}");
}

static bool take_combination(Str *rest, Detail *d)
{
    d->count = 1;
    return take_one_of(rest, ONE_OF(".add", ".min", ".max", ".and", ".or", ".xor", ".exch", ".cas"),
                       &d->mode) &&
           take_type(rest, d->mode <= COMBINE_MAX ? "us" : "b", &d->bits, &d->is_signed) &&
           d->bits >= 32;
}

static bool atomic(Str *rest, bool returns, Form *form)
{
    Detail *d = &form->detail;
    take_space(rest, d);
    if (d->space == SPACE_PARAMETER || !take_combination(rest, d))
        return false;
    bool wide = d->bits == 64;
    if (!returns)
        return d->mode < COMBINE_EXCHANGE && set(form, ptx_atomic, wide ? "_=[l" : "_=[r");
    if (d->mode == COMBINE_SWAP_IF_EQUAL)
        return set(form, ptx_atomic, wide ? "l=[ll" : "r=[rr");
    return set(form, ptx_atomic, wide ? "l=[l" : "r=[r");
}

static bool tile(Str *rest, Form *form)
{
    Detail *d = &form->detail;
    if (!take_one_of(rest, ONE_OF(".m16n8k16", ".m16n8k32"), &d->count))
        return false;
    d->count++;
    return take(rest, ".row.col.s32") && take_two_signs(rest, 8, d) && take(rest, ".s32") &&
           set(form, ptx_multiply_tile,
               d->count == 1 ? "{rrrr}={rr}{r}{rrrr}" : "{rrrr}={rrrr}{rr}{rrrr}");
}

static bool of_the_warp(Str *rest, Form *form)
{
    Detail *d = &form->detail;
    form->needs_warp = true;
    if (take(rest, "mma.sync.aligned"))
        return tile(rest, form);
    if (take(rest, "shfl.sync"))
        return take_one_of(rest, ONE_OF(".up", ".down", ".bfly", ".idx"), &d->mode) &&
               take(rest, ".b32") && set(form, ptx_shuffle, "r|=rrrm");
    if (take(rest, "vote.sync"))
        return take_one_of(rest, ONE_OF(".all.pred", ".any.pred", ".uni.pred", ".ballot.b32"),
                           &d->mode) &&
               set(form, ptx_vote, d->mode == VOTE_BALLOT ? "r=pm" : "p=pm");
    if (take(rest, "redux.sync"))
        return take_combination(rest, d) && d->bits == 32 && d->mode < COMBINE_EXCHANGE &&
               set(form, ptx_reduce, "r=rm");
    if (take(rest, "bar.warp.sync"))
        return set(form, ptx_sync_warp, "=m");
    form->flow = FLOW_BARRIER;
    return take(rest, "bar.sync") && set(form, NULL, "=z");
}

static bool with_flow(Form *form, Flow flow, const char *operands)
{
    form->flow = flow;
    return set(form, NULL, operands);
}

static bool with_suffixes(Str *rest, Form *form)
{
    Detail *d = &form->detail;
    uint8_t which;
    if (take_one_of(rest, ONE_OF("st", "ld"), &which))
        return load_or_store(rest, which, form);
    if (take_one_of(rest, ONE_OF("red", "atom"), &which))
        return atomic(rest, which, form);
    if (take(rest, "cvt"))
        return take_type(rest, "us", &d->bits, &d->is_signed) &&
               take_type(rest, "us", &d->count, &d->other_is_signed) &&
               set(form, ptx_convert, "w=W");
    if (take(rest, "dp4a"))
        return take_two_signs(rest, 32, d) && set(form, ptx_dot_four, "r=rrr");
    if (take(rest, "prefetch.global.L1") || take(rest, "prefetch.global.L2"))
        return set(form, ptx_prefetch, "=[");
    if (take(rest, "bra.uni") || take(rest, "bra"))
        return with_flow(form, FLOW_BRANCH, "=L");
    if (take(rest, "ret") || take(rest, "exit"))
        return with_flow(form, FLOW_EXIT, "=");
    if (take(rest, "trap"))
        return with_flow(form, FLOW_TRAP, "=");
    return of_the_warp(rest, form);
}

static bool split(Str mnemonic, int parts, Form *form)
{
    bool wide = str_equal_c(mnemonic, "mov.b64");
    form->detail = (Detail){ .bits = wide && parts == 2 ? 32 : 16, .count = (uint8_t)parts };
    if (wide)
        return (parts == 2 || parts == 4) &&
               set(form, ptx_split, parts == 2 ? "{rr}=l" : "{hhhh}=l");
    return parts == 2 && str_equal_c(mnemonic, "mov.b32") && set(form, ptx_split, "{hh}=r");
}

static int packing_of(const LanewiseForm *form)
{
    Str operands = str_from_c(form->operands);
    size_t open = str_find_byte(operands, '{');
    return open == STR_NOT_FOUND ? 0 : (int)(operands.len - open - 2);
}

bool ptx_find_form(Str mnemonic, int packing, Form *form)
{
    *form = (Form){ 0 };
    if (packing < 0)
        return split(mnemonic, -packing, form);
    for (const LanewiseForm *known = ptx_lanewise_forms; known->name; known++) {
        if (str_equal_c(mnemonic, known->name) && packing_of(known) == packing)
            return set(form, known->run, known->operands);
    }
    return with_suffixes(&mnemonic, form) && !mnemonic.len;
}
