/* Writes the parts of a partitioned model, and the manifest that says how to run them. The manifest
 * comes last, so one that exists describes files that are whole. */
#include "optimizer/partition/split.h"

#include "io/file.h"
#include "io/output.h"
#include "io/text/syntax.h"
#include "optimizer/model/handle.h"
#include "pipeline/json.h"
#include "regraft/partition.h"

enum { MANIFEST_VERSION = 1, LONGEST_STEM = 64 };

typedef struct Request {
    const char *folder;
    regraft_weights weights;
} Request;

/* The number makes it unique. The rest comes from the model, so only plain characters are kept. */
static Str file_name(Worker *worker, const Part *part, uint32_t index)
{
    Str name = part->model->graph.name;
    char stem[LONGEST_STEM + 1] = {0};
    for (size_t at = 0; at < name.size && at < LONGEST_STEM; at++)
        stem[at] = (char)(starts_word(name.at[at]) || is_digit(name.at[at]) ? name.at[at] : '_');
    return str_format(worker, "%03u_%s.onnx", index, stem);
}

static void list_names(Worker *worker, cJSON *parent, const char *key, const ValueRecord *values,
                       uint32_t count)
{
    cJSON *names = json_array(worker, parent, key);
    for (uint32_t at = 0; at < count; at++)
        json_name(worker, names, NULL, values[at].name);
}

static void describe_part(Worker *worker, cJSON *entry, const Part *part, Str file)
{
    const GraphRecord *graph = &part->model->graph;
    json_text(worker, entry, "file", file);
    json_text(worker, entry, "target", part->target.size > 0 ? part->target : STR("host"));
    list_names(worker, entry, "inputs", graph->inputs, part->input_count);
    if (graph->input_count > part->input_count)
        list_names(worker, entry, "optional_inputs", graph->inputs + part->input_count,
                   graph->input_count - part->input_count);
    list_names(worker, entry, "outputs", graph->outputs, graph->output_count);
}

/* In a job of its own, so that thousands of parts do not add up in memory. */
static void save_part(Worker *worker, const Part *part, const char *path, regraft_weights weights)
{
    regraft_model handle = {part->model};
    regraft_error error;
    if (regraft_model_save(&handle, path, weights, &worker->job->runtime, &error) != REGRAFT_OK)
        fail_again(worker, &error);
}

static void free_text(void *slot)
{
    regraft_free(*(char **)slot);
}

static void save_manifest(Worker *worker, const cJSON *manifest, const char *path)
{
    char **slot = NEW(worker, char *, 1);
    job_defer(worker, free_text, slot);
    *slot = json_print(worker, manifest);
    worker->job->subject = path;
    Output *output = output_open(worker, path, path);
    output_write(worker, output, str_format(worker, "%s\n", *slot), 0);
    output_commit(worker, output);
}

static void split(Worker *worker, const Model *model, void *context)
{
    const Request *request = context;
    if (!request->folder || !*request->folder)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "the folder to split into has no name");
    Parts parts = model_split(worker, model);
    const char *manifest_path = str_format(worker, "%s/manifest.json", request->folder).at;
    make_parent_folders(worker, manifest_path);

    cJSON *manifest = json_document(worker);
    json_text(worker, manifest, "format", STR("regraft-split"));
    json_integer(worker, manifest, "version", MANIFEST_VERSION);
    list_names(worker, manifest, "inputs", model->graph.inputs, model->graph.input_count);
    list_names(worker, manifest, "outputs", model->graph.outputs, model->graph.output_count);
    cJSON *regions = json_array(worker, manifest, "regions");
    for (uint32_t index = 0; index < parts.count; index++) {
        Str file = file_name(worker, &parts.at[index], index);
        save_part(worker, &parts.at[index],
                  str_format(worker, "%s/%s", request->folder, file.at).at, request->weights);
        describe_part(worker, json_object(worker, regions, NULL), &parts.at[index], file);
    }
    save_manifest(worker, manifest, manifest_path);
}

regraft_status regraft_model_split(const regraft_model *model, const char *folder,
                                   regraft_weights weights, const regraft_runtime *runtime,
                                   regraft_error *error)
{
    return handle_read(model, split, &(Request){folder, weights}, runtime, error);
}
