/* Strip block_y() times token block_x(), by dp4a. A lane takes a row, and the warps share out the
 * groups, so that a whole matrix is being read at once. */
#include "kernels/nvidia/device/deliver.h"

DEVICE void add_few(Layout layout, WeightGroup *g, GLOBAL const GpuGroup *x, uint32_t block,
                    GroupSum *sum)
{
    /* By half, and by how many of the two factors are high bytes. */
    int32_t planes[2][3] = { { 0, 0, 0 }, { 0, 0, 0 } };
    UNROLLED
    for (uint32_t part = 0; part < 4; part++) {
        FourWords bytes = read_four(x->bytes[block][part]);
        UNROLLED
        for (uint32_t half = 0; half < 2; half++) {
            QuadPlace place = place_of_quad(layout, 4 * half + part);
            Quad quad = read_quad(layout, g, block, &place);
            int32_t *dots = planes[scales_halves(layout) ? half : 0];
            dots[0] = dot_bytes(quad.low, bytes[half], dots[0]);
            dots[1] = dot_bytes(quad.low, bytes[2 + half], dots[1]);
            if (layout.bits == 16) {
                dots[1] = dot_bytes(quad.high, bytes[half], dots[1]);
                dots[2] = dot_bytes(quad.high, bytes[2 + half], dots[2]);
            }
        }
    }
    int32_t dots[2] = { join_planes(planes[0][0], join_planes(planes[0][1], planes[0][2])),
                        join_planes(planes[1][0], planes[1][1]) };
    BlockFactors factors = take_factors(layout, g, block);
    add_block(layout, &factors, dots, half_sums_of(layout, x, block), sum);
}

DEVICE int64_t group_by_token(Layout layout, const ProductParameters *p, uint32_t plane,
                              uint32_t group)
{
    GLOBAL const GpuGroup *x = operand_group(p, block_x(), group);
    uint32_t blocks = group_blocks(layout, p, group);
    prefetch_group(layout, p, plane, group + warp_count());
    WeightGroup g = open_group(layout, p, lane_index(), plane, group, blocks);
    GroupSum sum = { 0, 0, 0 };
    if (blocks == GROUP_BLOCKS) {
        UNROLLED
        for (uint32_t block = 0; block < GROUP_BLOCKS; block++)
            add_few(layout, &g, x, block, &sum);
    } else {
#pragma nounroll
        for (uint32_t block = 0; block < blocks; block++)
            add_few(layout, &g, x, block, &sum);
    }
    return group_total(&g, &sum, x->shift);
}

DEVICE void product_few(Layout layout, const ProductParameters *p)
{
    SHARED int64_t totals[FEW_WARPS][WARP];
    int64_t total = 0;
#pragma nounroll
    for (uint32_t plane = 0; plane < p->planes; plane++) {
        prefetch_group(layout, p, plane, warp_index());
#pragma nounroll
        for (uint32_t group = warp_index(); group < column_groups(p->columns);
             group += warp_count())
            total += group_by_token(layout, p, plane, group);
    }
    totals[warp_index()][lane_index()] = total;
    block_barrier();
    if (warp_index())
        return;
    for (uint32_t warp = 1; warp < warp_count(); warp++)
        total += totals[warp][lane_index()];
    deliver(p, block_x(), total);
}

#define KERNEL(name, ...)                                                                          \
    void k_few_##name(ProductParameters p)                                                         \
    {                                                                                              \
        product_few((Layout){ __VA_ARGS__ }, &p);                                                  \
    }
EACH_LAYOUT(KERNEL)
