/* regraft info: a summary of a model. The text is made from the library's JSON, so both agree. */
#include <cJSON.h>

#include "cli/command.h"

static const Option own_options[] = {
    {"json", NULL, "Print it as JSON"},
    {0},
};

static const cJSON *member(const cJSON *object, const char *key)
{
    return cJSON_GetObjectItemCaseSensitive(object, key);
}

static const char *text_at(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(member(object, key));
}

static double number_at(const cJSON *object, const char *key)
{
    return cJSON_GetNumberValue(member(object, key));
}

/* An item of an object goes by its key, and one of an array by its name. */
static const char *label_of(const cJSON *item)
{
    return item->string ? item->string : text_at(item, "name");
}

static void print_value(const cJSON *value)
{
    printf("%s%s", text_at(value, "type"),
           cJSON_IsTrue(member(value, "has_default")) ? " (has a default)" : "");
}

static void print_count(const cJSON *count)
{
    printf("%9.0f", cJSON_GetNumberValue(count));
}

static void print_tensor(const cJSON *tensor)
{
    printf("%10s  %s", bytes_text((uint64_t)number_at(tensor, "bytes")).text,
           text_at(tensor, "type"));
}

static void print_section(const char *heading, const cJSON *items, void (*print)(const cJSON *))
{
    if (!items->child)
        return;
    int width = 0;
    for (const cJSON *item = items->child; item; item = item->next)
        if (text_width(label_of(item)) > width)
            width = text_width(label_of(item));
    printf("\n%s%s%s\n", style(stdout, BOLD), heading, style(stdout, PLAIN));
    for (const cJSON *item = items->child; item; item = item->next) {
        fputs("  ", stdout);
        print_padded(label_of(item), width + 2);
        print(item);
        putchar('\n');
    }
}

static void print_summary(const cJSON *info)
{
    printf("Graph       %s\n", text_at(info, "name"));
    if (*text_at(info, "producer"))
        printf("Producer    %s %s\n", text_at(info, "producer"), text_at(info, "producer_version"));
    printf("IR version  %.0f\nOpsets     ", number_at(info, "ir_version"));
    for (const cJSON *opset = member(info, "opsets")->child; opset; opset = opset->next)
        printf(" %s %.0f%s", *opset->string ? opset->string : "ai.onnx", opset->valuedouble,
               opset->next ? "," : "");
    printf("\nNodes       %.0f\n", number_at(info, "nodes"));
    if (number_at(info, "functions") > 0)
        printf("Functions   %.0f\n", number_at(info, "functions"));
    printf("Parameters  %.0f (%s)\n", number_at(info, "parameters"),
           bytes_text((uint64_t)number_at(info, "parameter_bytes")).text);
    printf("Size        %s\n", bytes_text((uint64_t)number_at(info, "bytes")).text);
    print_section("Inputs", member(info, "inputs"), print_value);
    print_section("Outputs", member(info, "outputs"), print_value);
    print_section("Ops", member(info, "ops"), print_count);
    print_section("Largest tensors", member(info, "largest_tensors"), print_tensor);
}

static void delete_json(void *json)
{
    cJSON_Delete(json);
}

static int run(Call *call)
{
    char *json;
    const regraft_model *model = load_model(call, call->operands[0]);
    require(call, regraft_info_json(&json, model, &call->runtime, &call->error));
    hold(call, json, regraft_free);
    if (option_given(call, "json"))
        puts(json);
    else
        print_summary(hold(call, cJSON_Parse(json), delete_json));
    return EXIT_DONE;
}

const Command info_command = {
    .name = "info",
    .operands = "IN",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Summarize a model: interface, opsets, ops, parameters, largest tensors",
    .examples = "regraft info model.onnx\n"
                "regraft info model.onnx --json | jq .ops\n",
    .options = {own_options},
    .run = run,
};
