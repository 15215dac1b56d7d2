#include "kernels/sets.h"
#include "rt/str.h"

static bool is_named(const Kernels *kernels, const char *name)
{
    return str_equal_c(str_from_c(name), kernels->name);
}

bool kernels_select(const char *name, const Kernels **out, Error *err)
{
    for (size_t i = 0; i < vector_set_count; i++) {
        const VectorSet *set = &vector_sets[i];
        if (name ? !is_named(set->kernels, name) : !cpu_has(set->feature))
            continue;
        if (!cpu_has(set->feature))
            return fail(err, "the %s kernels need %s, which this CPU or its OS does not offer",
                        set->kernels->name, set->needs);
        *out = set->kernels;
        return true;
    }
    if (name && !is_named(&kernels_scalar, name))
        return fail(err, "unknown kernel set '%s': choose one of %s", name, kernel_set_names);
    *out = &kernels_scalar;
    return true;
}
