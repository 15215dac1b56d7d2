#include "gguf/blocks.h"

#define FLOAT(name, bytes)                                                                         \
    {                                                                                              \
        name, 1, bytes, true, 0, 0, false, TABLE_NONE                                              \
    }
#define SYMMETRIC(name, values, bytes, bits)                                                       \
    {                                                                                              \
        name, values, bytes, true, bits, 1 << ((bits)-1), false, TABLE_NONE                        \
    }
#define WITH_MINIMUM(name, values, bytes, bits)                                                    \
    {                                                                                              \
        name, values, bytes, true, bits, 0, true, TABLE_NONE                                       \
    }
#define WITH_TABLE(name, values, bytes, table)                                                     \
    {                                                                                              \
        name, values, bytes, true, 4, table##_ZERO, false, TABLE_##table                           \
    }
#define UNSUPPORTED(name, values, bytes)                                                           \
    {                                                                                              \
        name, values, bytes, false, 0, 0, false, TABLE_NONE                                        \
    }
#define NAME_ONLY(name) UNSUPPORTED(name, 0, 0)

static const GgufTypeInfo types[] = {
    [GGUF_F32] = FLOAT("F32", 4),
    [GGUF_F16] = FLOAT("F16", 2),
    [GGUF_BF16] = FLOAT("BF16", 2),
    [GGUF_Q4_0] = SYMMETRIC("Q4_0", 32, 18, 4),
    [GGUF_Q5_0] = SYMMETRIC("Q5_0", 32, 22, 5),
    [GGUF_Q8_0] = SYMMETRIC("Q8_0", 32, 34, 8),
    [GGUF_Q3_K] = SYMMETRIC("Q3_K", 256, 110, 3),
    [GGUF_Q6_K] = SYMMETRIC("Q6_K", 256, 210, 6),
    [GGUF_Q4_1] = WITH_MINIMUM("Q4_1", 32, 20, 4),
    [GGUF_Q5_1] = WITH_MINIMUM("Q5_1", 32, 24, 5),
    [GGUF_Q2_K] = WITH_MINIMUM("Q2_K", 256, 84, 2),
    [GGUF_Q4_K] = WITH_MINIMUM("Q4_K", 256, 144, 4),
    [GGUF_Q5_K] = WITH_MINIMUM("Q5_K", 256, 176, 5),
    [GGUF_IQ4_NL] = WITH_TABLE("IQ4_NL", 32, 18, IQ4),
    [GGUF_IQ4_XS] = WITH_TABLE("IQ4_XS", 256, 136, IQ4),
    [GGUF_MXFP4] = WITH_TABLE("MXFP4", 32, 17, FP4),

    [9] = UNSUPPORTED("Q8_1", 32, 36),
    [15] = UNSUPPORTED("Q8_K", 256, 292),
    [16] = UNSUPPORTED("IQ2_XXS", 256, 66),
    [17] = UNSUPPORTED("IQ2_XS", 256, 74),
    [18] = UNSUPPORTED("IQ3_XXS", 256, 98),
    [19] = UNSUPPORTED("IQ1_S", 256, 50),
    [21] = UNSUPPORTED("IQ3_S", 256, 110),
    [22] = UNSUPPORTED("IQ2_S", 256, 82),
    [24] = UNSUPPORTED("I8", 1, 1),
    [25] = UNSUPPORTED("I16", 1, 2),
    [26] = UNSUPPORTED("I32", 1, 4),
    [27] = UNSUPPORTED("I64", 1, 8),
    [28] = UNSUPPORTED("F64", 1, 8),
    [29] = UNSUPPORTED("IQ1_M", 256, 56),
    [34] = UNSUPPORTED("TQ1_0", 256, 54),
    [35] = UNSUPPORTED("TQ2_0", 256, 66),
    [40] = UNSUPPORTED("NVFP4", 64, 36),
    [41] = UNSUPPORTED("Q1_0", 128, 18),
    [42] = UNSUPPORTED("Q2_0", 64, 18),
    [43] = UNSUPPORTED("F8_E4M3", 1, 1),

    [4] = NAME_ONLY("Q4_2 (retired)"),
    [5] = NAME_ONLY("Q4_3 (retired)"),
    [31] = NAME_ONLY("Q4_0_4_4 (retired)"),
    [32] = NAME_ONLY("Q4_0_4_8 (retired)"),
    [33] = NAME_ONLY("Q4_0_8_8 (retired)"),
    [36] = NAME_ONLY("IQ4_NL_4_4 (retired) or I2_S (BitNet)"),
    [37] = NAME_ONLY("IQ4_NL_4_8 (retired)"),
    [38] = NAME_ONLY("IQ4_NL_8_8 (retired)"),

    [97] = NAME_ONLY("Q8_0_X4 (ik_llama.cpp)"),
    [98] = NAME_ONLY("Q8_1_X4 (ik_llama.cpp)"),
    [99] = NAME_ONLY("Q8_2_X4 (ik_llama.cpp)"),
    [133] = NAME_ONLY("Q6_0 (ik_llama.cpp)"),
    [134] = NAME_ONLY("IQ1_BN (ik_llama.cpp)"),
    [135] = NAME_ONLY("IQ2_BN (ik_llama.cpp)"),
    [136] = NAME_ONLY("Q8_K64 (ik_llama.cpp)"),
    [137] = NAME_ONLY("IQ2_K (ik_llama.cpp)"),
    [138] = NAME_ONLY("IQ3_K (ik_llama.cpp)"),
    [139] = NAME_ONLY("IQ4_K (ik_llama.cpp)"),
    [140] = NAME_ONLY("IQ5_K (ik_llama.cpp)"),
    [141] = NAME_ONLY("IQ6_K (ik_llama.cpp)"),
    [144] = NAME_ONLY("IQ4_KS (ik_llama.cpp)"),
    [145] = NAME_ONLY("IQ2_KS (ik_llama.cpp)"),
    [146] = NAME_ONLY("IQ4_KSS (ik_llama.cpp)"),
    [147] = NAME_ONLY("Q8_K16 (ik_llama.cpp)"),
    [148] = NAME_ONLY("Q8_K32 (ik_llama.cpp)"),
    [149] = NAME_ONLY("Q8_KR8 (ik_llama.cpp)"),
    [150] = NAME_ONLY("Q8_K128 (ik_llama.cpp)"),
    [151] = NAME_ONLY("Q8_KV (ik_llama.cpp)"),
    [152] = NAME_ONLY("IQ5_KS (ik_llama.cpp)"),
    [153] = NAME_ONLY("IQ2_KT (ik_llama.cpp)"),
    [154] = NAME_ONLY("IQ3_KT (ik_llama.cpp)"),
    [155] = NAME_ONLY("IQ4_KT (ik_llama.cpp)"),
    [156] = NAME_ONLY("IQ3_KS (ik_llama.cpp)"),
    [157] = NAME_ONLY("IQ2_KL (ik_llama.cpp)"),
    [158] = NAME_ONLY("IQ1_KT (ik_llama.cpp)"),
};

const GgufTypeInfo *gguf_type_info(GgufType type)
{
    static const GgufTypeInfo unknown = NAME_ONLY("unknown");
    return (size_t)type < COUNT_OF(types) && types[type].name ? &types[type] : &unknown;
}

size_t gguf_row_bytes(GgufType type, size_t values)
{
    const GgufTypeInfo *info = gguf_type_info(type);
    ASSERT(info->block_values && values % info->block_values == 0);
    return values / info->block_values * info->block_bytes;
}
