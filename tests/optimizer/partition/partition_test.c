/* Partitioning and pictures through the public API. */
#include <criterion/criterion.h>
#include <string.h>

#include "regraft.h"

static const char diamond[] = "<ir_version: 10, opset_import: [\"\" : 18]>"
                              "g (float[2] x) => (float[2] y) {"
                              "  a = Abs(x) r = Relu(a) t = Tanh(a) y = Add(r, t) }";
static const char statements[] = "composite f: Relu(_); target npu: Abs, f, Add;";

static regraft_model *parsed_diamond(void)
{
    regraft_model *model = NULL;
    cr_assert_eq(regraft_model_parse(&model, diamond, strlen(diamond), REGRAFT_FORMAT_TEXT, NULL,
                                     NULL, NULL),
                 REGRAFT_OK);
    return model;
}

static bool count_bytes(void *count, const char *text, size_t size)
{
    (void)text;
    *(size_t *)count += size;
    return true;
}

static bool refuse(void *user, const char *text, size_t size)
{
    return !count_bytes(user, text, size);
}

Test(partition, the_report_and_the_model_outlive_the_rules)
{
    regraft_rules *rules = NULL;
    cr_assert_eq(regraft_rules_create(&rules, NULL), REGRAFT_OK);
    cr_assert_eq(regraft_rules_parse(rules, statements, strlen(statements), "test", NULL),
                 REGRAFT_OK);
    regraft_model *model = parsed_diamond();
    regraft_partition_options options = REGRAFT_PARTITION_OPTIONS_INIT;
    options.rules = rules;
    const regraft_partition_report *report = NULL;
    cr_assert_eq(regraft_partition(&report, model, &options, NULL, NULL), REGRAFT_OK);
    regraft_rules_free(rules);

    cr_assert_str_eq(report->targets[0].name, "npu");
    cr_assert_eq(report->targets[0].regions, 2);
    cr_assert_eq(report->host_nodes, 1);
    cr_assert_str_eq(report->composites[0].name, "f");
    cr_assert_str_eq(report->splitters[0].op, "Tanh");
    size_t size = 0;
    cr_assert_eq(regraft_model_print(model, count_bytes, &size, NULL, NULL), REGRAFT_OK);
    cr_assert_gt(size, sizeof diamond);
    regraft_model_free(model);
}

Test(partition, options_that_ask_for_nothing_are_refused)
{
    regraft_model *model = parsed_diamond();
    regraft_partition_options options = REGRAFT_PARTITION_OPTIONS_INIT;
    cr_assert_eq(regraft_partition(NULL, model, &options, NULL, NULL), REGRAFT_ERROR_ARGUMENT);
    cr_assert_eq(regraft_partition(NULL, model, NULL, NULL, NULL), REGRAFT_ERROR_ARGUMENT);
    regraft_model_free(model);
}

Test(partition, a_writer_that_fails_stops_the_picture)
{
    regraft_model *model = parsed_diamond();
    size_t size = 0;
    cr_assert_eq(regraft_model_dot(model, NULL, count_bytes, &size, NULL, NULL), REGRAFT_OK);
    cr_assert_eq(regraft_model_dot(model, NULL, refuse, &size, NULL, NULL), REGRAFT_ERROR_IO);
    regraft_model_free(model);
}
