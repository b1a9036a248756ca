/* Sampling, cropping and detection in images of [N, C, ...]. */
#include "optimizer/ops/infer/shapes.h"

static void infer_grid_sample(const Inference *inference)
{
    const Type *x = inference->inputs[0], *grid = inference->inputs[1];
    Shape result = shape_of(x->rank >= 0 ? x : grid);
    shape_set(&result, 0, dim_either(dim_at(x, 0), dim_at(grid, 0)));
    shape_set(&result, 1, dim_at(x, 1));
    for (int32_t axis = 2; axis < result.rank; axis++)
        result.dims[axis] = dim_at(grid, axis - 1);
    output_tensor(inference, 0, x->dtype, &result);
}

/* Appends a dim for each element of `sizes` from `first` on. */
static void push_sizes(Shape *shape, const Type *sizes, uint32_t first)
{
    Dim count = dim_at(sizes, 0);
    if (!dim_is_number(count))
        shape->rank = UNKNOWN_RANK;
    for (uint32_t at = first; shape->rank != UNKNOWN_RANK && at < count.number; at++)
        shape_push(shape, element_at(sizes, at));
}

static void infer_affine_grid(const Inference *inference)
{
    Shape grid = {1, {element_at(inference->inputs[1], 0)}};
    push_sizes(&grid, inference->inputs[1], 2);
    shape_push(&grid, dim_of(grid.rank - 1));
    output_tensor(inference, 0, inference->inputs[0]->dtype, &grid);
}

static void infer_col2im(const Inference *inference)
{
    const Type *x = inference->inputs[0], *block = inference->inputs[2];
    Dim channels = block->elements ? dim_at(x, 1) : DIM_UNKNOWN;
    for (uint32_t at = 0; at < block->element_count; at++)
        channels = dim_floor_div(inference->worker, channels, element_at(block, at));
    Shape image = {2, {dim_at(x, 0), channels}};
    push_sizes(&image, inference->inputs[1], 0);
    output_tensor(inference, 0, x->dtype, &image);
}

static void output_regions(const Inference *inference, Dim height, Dim width)
{
    const Type *x = inference->inputs[0];
    OUTPUT_DIMS(inference, 0, x->dtype, dim_at(inference->inputs[1], 0), dim_at(x, 1), height,
                width);
}

static void infer_roi_align(const Inference *inference)
{
    output_regions(inference, dim_of(call_int(inference->call, "output_height")),
                   dim_of(call_int(inference->call, "output_width")));
}

static void infer_roi_pool(const Inference *inference)
{
    Ints pooled = call_ints(inference->call, "pooled_shape");
    if (pooled.count == 2)
        output_regions(inference, dim_of(pooled.at[0]), dim_of(pooled.at[1]));
}

static void infer_suppression(const Inference *inference)
{
    OUTPUT_DIMS(inference, 0, DTYPE_INT64, DIM_UNKNOWN, dim_of(3));
}

static void infer_decoder(const Inference *inference)
{
    bool gray = str_is(call_string(inference->call, "pixel_format"), "Grayscale");
    OUTPUT_DIMS(inference, 0, DTYPE_UINT8, DIM_UNKNOWN, DIM_UNKNOWN, dim_of(gray ? 1 : 3));
}

static const AttributeSpec sample_attributes[] = {
    {"align_corners", INT_OR(0)},
    {"mode", STRING_OR("bilinear"), .until = 20},
    {"mode", STRING_OR("linear"), .since = 20},
    {"padding_mode", STRING_OR("zeros")},
    {0},
};

static const AttributeSpec col2im_attributes[] = {
    {"dilations", ATTRIBUTE_INTS},
    {"pads", ATTRIBUTE_INTS},
    {"strides", ATTRIBUTE_INTS},
    {0},
};

static const AttributeSpec align_attributes[] = {
    {"coordinate_transformation_mode", STRING_OR("half_pixel"), .since = 16},
    {"mode", STRING_OR("avg")},
    {"output_height", INT_OR(1)},
    {"output_width", INT_OR(1)},
    {"sampling_ratio", INT_OR(0)},
    {"spatial_scale", FLOAT_OR(1)},
    {0},
};

static const Op ops[] = {
    {"GridSample", NULL, 16, 2, 2, 1, 0, sample_attributes, infer_grid_sample,
     .delicate = SECOND_OPERAND},
    {"AffineGrid", NULL, 20, 2, 2, 1, 0, ATTRIBUTES({"align_corners", INT_OR(0)}),
     infer_affine_grid, .delicate = FIRST_OPERAND},
    {"Col2Im", NULL, 18, 3, 3, 1, 0, col2im_attributes, infer_col2im},
    {"RoiAlign", NULL, 10, 3, 3, 1, 0, align_attributes, infer_roi_align,
     .delicate = SECOND_OPERAND},
    {"MaxRoiPool", NULL, 1, 2, 2, 1, 0,
     ATTRIBUTES({"pooled_shape", ATTRIBUTE_INTS}, {"spatial_scale", FLOAT_OR(1)}), infer_roi_pool,
     .delicate = SECOND_OPERAND},
    {"NonMaxSuppression", NULL, 10, 2, 5, 1, 0, ATTRIBUTES({"center_point_box", INT_OR(0)}),
     infer_suppression},
    {"ImageDecoder", NULL, 20, 1, 1, 1, 0, ATTRIBUTES({"pixel_format", STRING_OR("RGB")}),
     infer_decoder},
};

const OpFamily image_ops = {ops, COUNT_OF(ops)};
