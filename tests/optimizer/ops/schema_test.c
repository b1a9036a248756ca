#include <criterion/criterion.h>

#include "optimizer/ops/infer/infer.h"

/* A call of opset 18 with one result. */
typedef struct Sample {
    const Call *call;
    const Type *operands[3], *result;
    uint32_t count;
} Sample;

static Sample sample(Worker *worker, OpRecord record, uint32_t count, const Dtype *dtypes)
{
    const Opset standard = {.version = 18};
    const Dialect dialect = {{&standard, 1}};
    Sample made = {call_intern(worker, &dialect, &record, 1), .count = count};
    for (uint32_t at = 0; at < count; at++)
        made.operands[at] = type_tensor(worker, dtypes[at], 1, NULL);
    made.result = infer_call(worker, made.call, made.operands, count);
    return made;
}

static Misfit misfit_at(Sample made, int64_t opset)
{
    return call_misfit(made.call, opset, made.operands, made.count, made.result);
}

static int64_t next_fit(Sample made, int64_t opset)
{
    return call_next_fit(made.call, opset, made.operands, made.count, made.result);
}

static void ask(Worker *worker, void *context)
{
    (void)context;
    const Dtype floats[] = {DTYPE_FLOAT, DTYPE_FLOAT}, indexed[] = {DTYPE_FLOAT, DTYPE_INT64};
    Sample mish = sample(worker, (OpRecord){STR("Mish")}, 1, floats);
    cr_expect_eq(misfit_at(mish, 17).kind, MISFIT_OP);
    cr_expect_eq(next_fit(mish, 7), 18);
    cr_expect_eq(next_fit(mish, 20), 20);

    Sample bytes = sample(worker, (OpRecord){STR("Add")}, 2, (Dtype[]){DTYPE_INT8, DTYPE_INT8});
    cr_expect_eq(misfit_at(bytes, 13).kind, MISFIT_TYPE);
    cr_expect_eq(next_fit(bytes, 7), 14);

    Sample mixed = sample(worker, (OpRecord){STR("Pow")}, 2, (Dtype[]){DTYPE_FLOAT, DTYPE_DOUBLE});
    cr_expect(misfit_at(mixed, 11).kind == MISFIT_UNSHARED && misfit_at(mixed, 11).position == 1);
    cr_expect_eq(next_fit(mixed, 7), 12);
    cr_expect_eq(next_fit(sample(worker, (OpRecord){STR("Add")}, 2, indexed), 7), 0);

    Sample reduced = sample(worker, (OpRecord){STR("ReduceMax")}, 2, indexed);
    cr_expect_eq(misfit_at(reduced, 17).kind, MISFIT_VARIES);
    cr_expect_eq(misfit_at(sample(worker, (OpRecord){STR("Gemm")}, 2, floats), 10).kind,
                 MISFIT_MISSING);

    for (int64_t start = 0; start < 2; start++) {
        Attribute written = {STR("start"), ATTRIBUTE_INT, 1, .ints = &start};
        OpRecord record = {STR("Shape"), .attributes = &written, .attribute_count = 1};
        cr_expect_eq(misfit_at(sample(worker, record, 1, floats), 14).kind,
                     start ? MISFIT_ATTRIBUTE : FITS);
    }
}

Test(schema, says_why_an_opset_cannot_spell_a_call_and_which_can)
{
    regraft_error error;
    cr_assert_eq(job_once(&(regraft_runtime){.threads = 1}, ask, NULL, &error), REGRAFT_OK);
}
