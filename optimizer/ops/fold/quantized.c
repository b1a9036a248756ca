/* A matrix is quantized in tiles, each of which gives its codes and its scales at once. A tile is
 * read in parts that fit the cache, and a part is cut into strips (arrays/blocks.h). All of them
 * hold whole blocks, so none of this shows in the result. Boxes here are of the matrix as it is
 * given, whether or not the result is transposed. */
#include "optimizer/ops/fold/quantized.h"

#include <math.h>

#include "optimizer/ops/arrays/blocks.h"
#include "optimizer/ops/arrays/convert.h"
#include "optimizer/ops/fold/boxes.h"
#include "parallel/regions.h"

enum {
    LEAST_TILE = 512 << 10, /* elements */
    MOST_TILE = 4 << 20,
    THREADS = 8,
    SAMPLED_STRIPS = 32,
    PARTS_PER_REGION = 8,
};

enum { CODES, SCALES };

static int64_t round_up(int64_t number, int64_t unit)
{
    return (number + unit - 1) / unit * unit;
}

/* The quantization of a matrix whose boxes can be read; it may lie in scratch memory. */
static Quantization readable(Worker *worker, const Quantization *quantization)
{
    Quantization copy = *quantization;
    if (is_computed_whole(&copy.matrix))
        copy.matrix = tensor_loaded(worker, &quantization->matrix);
    return copy;
}

/* A shape of whole strips that starts each row and column of codes on a byte. */
static void choose_shape(const Quantization *quantization, const Box *box, size_t run, size_t least,
                         size_t most, int64_t shape[2])
{
    int64_t pitches[2], block = quantization->block;
    tensor_pitches(&quantization->matrix, pitches);
    uint32_t first = quantization->transposes; /* the result's outer axis */
    Box turned = {2, .dims = {box->dims[first], box->dims[!first]}};
    int64_t chosen[2];
    box_choose_shape(&turned, (int64_t[]){pitches[first], pitches[!first]}, run, least, most,
                     chosen);
    int64_t unit = first == quantization->axis ? block + block % 2 * block : LANES;
    shape[first] = round_up(chosen[0], unit);
    int64_t room = (int64_t)most / shape[first];
    shape[!first] = round_up(chosen[1] < room ? chosen[1] : room + 1,
                             first == quantization->axis ? LANES : block + block % 2 * block);
}

static Strip strip_new(Worker *worker, const Quantization *quantization)
{
    int64_t length = quantization->matrix.dims[quantization->axis];
    size_t count = LANES * (size_t)(quantization->block < length ? quantization->block : length);
    return (Strip){0, scratch_unzeroed(worker, count * sizeof(float)),
                   scratch_unzeroed(worker, count)};
}

/* `box` is the strip's. */
typedef void (*StripTask)(void *context, const Box *box, const Strip *strip);

static void for_each_strip(Worker *worker, const Quantization *quantization, const Box *part,
                           bool keeps_pages, StripTask task, void *context)
{
    ScratchMark mark = scratch_mark(worker);
    uint32_t along = quantization->axis, across = !along;
    Dtype dtype = quantization->matrix.dtype;
    size_t width = dtype_size(dtype), pitch = (size_t)part->dims[across] * width;
    char *data = scratch_unzeroed(worker, box_count(part) * width);
    int64_t strides[2], shape[2];
    strides[along] = part->dims[across];
    strides[across] = 1;
    shape[along] = quantization->block;
    shape[across] = LANES;
    Target target = {data, strides, keeps_pages};
    box_read(worker, &quantization->matrix, part, target);

    Strip strip = strip_new(worker, quantization);
    for (size_t index = 0, count = box_tile_count(part, shape); index < count; index++) {
        Box box = box_tile(part, shape, index);
        const char *from = target_of_part(target, width, part, &box).at;
        size_t lanes = (size_t)box.dims[across];
        strip.rows = (size_t)box.dims[along];
        if (lanes < LANES)
            memset(strip.numbers, 0, strip.rows * LANES * sizeof(float));
        for (size_t row = 0; row < strip.rows; row++) {
            float *to = strip.numbers + row * LANES;
            const void *floats = floats_load(dtype, from + row * pitch, lanes, to);
            if (floats != to)
                memcpy(to, floats, lanes * sizeof(float));
        }
        strip_quantize(&strip, quantization->bits, dtype);
        task(context, &box, &strip);
    }
    scratch_reset(worker, mark);
}

/* A tile's codes, a byte each, or its scales, in the order in which they are written. */
typedef struct Result {
    Box box;         /* of the tile in that tensor */
    int64_t dims[2]; /* of the tensor */
    char *data;
    int64_t along, across; /* strides of `data` */
} Result;

static Result result_of(const Quantization *quantization, const Box *tile, uint32_t output)
{
    int64_t block = quantization->block;
    Result result = {{2}};
    for (uint32_t axis = 0; axis < 2; axis++) {
        bool is_along = axis == quantization->axis;
        int64_t unit = is_along && (output == SCALES || quantization->is_padded) ? block : 1;
        int64_t step = is_along && output == SCALES ? block : 1;
        uint32_t at = axis ^ quantization->transposes;
        result.dims[at] = round_up(quantization->matrix.dims[axis], unit) / step;
        result.box.start[at] = tile->start[axis] / step;
        result.box.dims[at] = round_up(tile->dims[axis], unit) / step;
    }
    bool is_along_rows = quantization->axis != quantization->transposes;
    result.along = is_along_rows ? 1 : result.box.dims[1];
    result.across = is_along_rows ? result.box.dims[1] : 1;
    return result;
}

static size_t output_bits(const Quantization *quantization, uint32_t output)
{
    return output == CODES ? quantization->bits : dtype_facts(quantization->matrix.dtype)->bits;
}

typedef struct Filling {
    const Quantization *quantization;
    const Box *tile;
    Result results[2];
} Filling;

static void fill_strip(void *context, const Box *box, const Strip *strip)
{
    const Filling *filling = context;
    const Quantization *quantization = filling->quantization;
    uint32_t axis = quantization->axis;
    int64_t along = box->start[axis] - filling->tile->start[axis];
    int64_t across = box->start[!axis] - filling->tile->start[!axis], lanes = box->dims[!axis];

    const Result *codes = &filling->results[CODES];
    char *to = codes->data + along * codes->along + across * codes->across;
    strided_copy(1, (Ints){(int64_t[]){box->dims[axis], lanes}, 2}, to,
                 (int64_t[]){codes->along, codes->across}, strip->codes, (int64_t[]){LANES, 1});

    const Result *scales = &filling->results[SCALES];
    size_t width = dtype_size(quantization->matrix.dtype);
    float stored[LANES];
    floats_store(quantization->matrix.dtype, strip->scales, (size_t)lanes, stored);
    size_t first = (size_t)(along / quantization->block * scales->along + across * scales->across);
    strided_copy(width, (Ints){&lanes, 1}, scales->data + first * width, &scales->across, stored,
                 NULL);
}

typedef struct Plan {
    Quantization quantization;
    int64_t tile[2];
    Tiling tiling;
    Deferred outputs[2];
} Plan;

/* Tiles are numbered in the order of the result. */
static Box tile_at(const Plan *plan, size_t index)
{
    const Tensor *matrix = &plan->quantization.matrix;
    Box whole = box_whole(tensor_dims(matrix));
    size_t rows = region_count((size_t)matrix->dims[0], (size_t)plan->tile[0]);
    if (plan->quantization.transposes)
        index = index % rows * (plan->tiling.count / rows) + index / rows;
    return box_tile(&whole, plan->tile, index);
}

static void compute_tile(Worker *worker, const Tiling *tiling, size_t index, const Sink *sink)
{
    const Plan *plan = tiling->context;
    Quantization quantization = readable(worker, &plan->quantization);
    Box tile = tile_at(plan, index);
    Filling filling = {&quantization, &tile};
    for (uint32_t output = CODES; output <= SCALES; output++) {
        Result *result = &filling.results[output];
        *result = result_of(&quantization, &tile, output);
        size_t size = box_count(&result->box) * region_count(output_bits(&quantization, output), 8);
        result->data = scratch_unzeroed(worker, size + 1);
        if (output == CODES && box_count(&result->box) > box_count(&tile))
            memset(result->data, 0, size);
    }
    int64_t shape[2];
    choose_shape(&quantization, &tile, LONG_RUN, CACHED_ELEMENTS / 2, CACHED_ELEMENTS, shape);
    for (size_t at = 0, count = box_tile_count(&tile, shape); at < count; at++) {
        Box part = box_tile(&tile, shape, at);
        for_each_strip(worker, &quantization, &part, deferred_keeps_pages(plan->outputs),
                       fill_strip, &filling);
    }
    codes_pack((int8_t *)filling.results[CODES].data, box_count(&filling.results[CODES].box),
               quantization.bits, !quantization.is_padded);
    for (uint32_t output = CODES; output <= SCALES; output++) {
        const Result *result = &filling.results[output];
        Ints dims = {result->dims, 2};
        size_t bits = output_bits(&quantization, output), run = box_run(&result->box, dims);
        for (size_t done = 0, count = box_count(&result->box); done < count; done += run)
            sink->put(sink, output, box_element(&result->box, dims, done) * bits / 8,
                      (Str){result->data + done * bits / 8, region_count(run * bits, 8)});
    }
}

typedef struct Copying {
    uint32_t output;
    size_t offset;
    char *into;
} Copying;

static void copy_bytes(const Sink *sink, uint32_t output, size_t offset, Str bytes)
{
    const Copying *copying = sink->context;
    if (output == copying->output)
        memcpy(copying->into + (offset - copying->offset), bytes.at, bytes.size);
}

static size_t tiles_per_band(const Plan *plan)
{
    uint32_t inner = !plan->quantization.transposes;
    return region_count((size_t)plan->quantization.matrix.dims[inner], (size_t)plan->tile[inner]);
}

/* A band is a row of tiles. */
static void compute_bands(Worker *worker, const Deferred *deferred, size_t offset, size_t size,
                          void *into)
{
    const Tiling *tiling = deferred->tiling;
    size_t each = tiles_per_band(tiling->context);
    ScratchMark mark = scratch_mark(worker);
    for (size_t index = offset / deferred->band * each;
         index < region_count(offset + size, deferred->band) * each; index++) {
        compute_tile(worker, tiling, index,
                     &(Sink){copy_bytes, &(Copying){deferred->output, offset, into}});
        scratch_reset(worker, mark);
    }
}

static void release_matrix(const Deferred *deferred)
{
    tensor_release(&((const Plan *)deferred->tiling->context)->quantization.matrix);
}

Quantized quantization_defer(Worker *worker, const Quantization *quantization)
{
    Plan *plan = NEW(worker, Plan, 1);
    plan->quantization = *quantization;
    const Tensor *matrix = &quantization->matrix;
    Box whole = box_whole(tensor_dims(matrix));
    size_t resident = tensor_resident(matrix);
    choose_shape(quantization, &whole, resident <= MOST_RESIDENT ? GOOD_RUN : LONG_RUN,
                 resident <= MOST_RESIDENT ? LEAST_TILE : MOST_TILE, MOST_TILE, plan->tile);
    /* Rows of an odd number of codes share bytes, so no tile may end inside one. */
    uint32_t inner = !quantization->transposes;
    if (quantization->bits == 4 && result_of(quantization, &whole, CODES).dims[1] % 2 != 0) {
        int64_t unit = inner == quantization->axis ? LANES : 2 * quantization->block;
        plan->tile[inner] = matrix->dims[inner];
        plan->tile[!inner] = round_up(MOST_TILE / 2 / matrix->dims[inner] + 1, unit);
    }
    if (is_computed_whole(matrix))
        memcpy(plan->tile, matrix->dims, sizeof plan->tile);
    plan->tiling = (Tiling){box_tile_count(&whole, plan->tile), compute_tile, plan, THREADS};
    Box first = tile_at(plan, 0);
    for (uint32_t output = CODES; output <= SCALES; output++) {
        Result result = result_of(quantization, &first, output);
        size_t count = (size_t)(result.box.dims[0] * result.dims[1]);
        plan->outputs[output] =
            (Deferred){region_count(count * output_bits(quantization, output), 8),
                       compute_bands,
                       release_matrix,
                       resident,
                       &plan->tiling,
                       output,
                       .is_of_weights = true};
    }
    return (Quantized){&plan->outputs[CODES], &plan->outputs[SCALES]};
}

/* Sums of squares, for each lane. */
typedef struct Squares {
    double errors[LANES], numbers[LANES];
} Squares;

static void add_squares(void *context, const Box *box, const Strip *strip)
{
    (void)box;
    Squares *restrict squares = context;
    for (size_t at = 0; at < strip->rows * LANES; at += LANES)
        for (size_t lane = 0; lane < LANES; lane++) {
            double number = strip->numbers[at + lane];
            double error = number - (float)strip->codes[at + lane] * strip->scales[lane];
            squares->errors[lane] += error * error;
            squares->numbers[lane] += number * number;
        }
}

typedef struct Measuring {
    Quantization quantization;
    Box whole;
    int64_t shape[2];
    size_t parts, taken;
    double *errors, *numbers; /* for each region */
} Measuring;

static void measure_parts(Worker *worker, void *context, Region region)
{
    const Measuring *measuring = context;
    Squares squares = {0};
    for (size_t index = region.begin; index < region.end; index++) {
        /* One from each stretch, at a place that does not keep step with the rows. */
        size_t begin = index * measuring->parts / measuring->taken;
        size_t length = (index + 1) * measuring->parts / measuring->taken - begin;
        Box part =
            box_tile(&measuring->whole, measuring->shape, begin + hash_stir(0, index) % length);
        for_each_strip(worker, &measuring->quantization, &part, false, add_squares, &squares);
    }
    for (size_t lane = 0; lane < LANES; lane++) {
        measuring->errors[region.index] += squares.errors[lane];
        measuring->numbers[region.index] += squares.numbers[lane];
    }
}

double quantization_error(Worker *worker, const Quantization *quantization, bool is_sampled)
{
    ScratchMark mark = scratch_mark(worker);
    Measuring measuring = {readable(worker, quantization),
                           box_whole(tensor_dims(&quantization->matrix))};
    choose_shape(&measuring.quantization, &measuring.whole, is_sampled ? 1 : MOST_TILE, 1,
                 CACHED_ELEMENTS, measuring.shape);
    measuring.parts = box_tile_count(&measuring.whole, measuring.shape);
    measuring.taken =
        is_sampled && measuring.parts > SAMPLED_STRIPS ? SAMPLED_STRIPS : measuring.parts;
    size_t each = is_sampled ? SAMPLED_STRIPS : PARTS_PER_REGION;
    size_t regions = region_count(measuring.taken, each);
    measuring.errors = SCRATCH(worker, double, regions);
    measuring.numbers = SCRATCH(worker, double, regions);
    for_each_region_on(worker, THREADS, measuring.taken, each, measure_parts, &measuring);
    double errors = 0, numbers = 0;
    for (size_t region = 0; region < regions; region++) {
        errors += measuring.errors[region];
        numbers += measuring.numbers[region];
    }
    scratch_reset(worker, mark);
    return numbers > 0 ? sqrt(errors / numbers) : 0;
}
