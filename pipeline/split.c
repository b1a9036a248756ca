/* Writes the parts of a partitioned model, and the manifest that says how to run them. The manifest
 * comes last, so one that exists describes files that are whole. A part replaces only a file
 * that the earlier manifest lists, and never the input. */
#include "optimizer/partition/split.h"

#include <stdlib.h>

#include "io/disk/file.h"
#include "io/disk/output.h"
#include "io/save.h"
#include "io/text/syntax.h"
#include "optimizer/model/handle.h"
#include "pipeline/json.h"
#include "regraft/partition.h"

enum { MANIFEST_VERSION = 1, LONGEST_STEM = 64 };

typedef struct Request {
    const char *folder;
    regraft_weights weights;
} Request;

static void delete_json(void *slot)
{
    cJSON_Delete(*(cJSON **)slot);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The files that the manifest at `path` lists, in byte order. */
static Paths earlier_parts(Worker *worker, const char *path)
{
    Paths files = {0};
    if (peek(worker, path, NULL) == CONTENT_NONE)
        return files;
    Str text = file_open(worker, path, "", false)->bytes;
    cJSON **manifest = NEW(worker, cJSON *, 1), *entry;
    job_defer(worker, delete_json, manifest);
    *manifest = cJSON_ParseWithLength(text.at, text.size);
    cJSON *entries = cJSON_GetObjectItem(*manifest, "regions");
    for (entry = entries ? entries->child : NULL; entry; entry = entry->next) {
        const char *file = cJSON_GetStringValue(cJSON_GetObjectItem(entry, "file"));
        if (file)
            LIST_PUSH(worker, files, file);
    }
    if (files.count > 0)
        qsort(files.at, files.count, sizeof *files.at, by_text);
    return files;
}

static bool may_replace(const char *path, Paths earlier, const Model *input)
{
    struct stat status;
    const char *name = path_name(path);
    return lstat(path, &status) != 0 ||
           (S_ISREG(status.st_mode) && !file_is_among(&status, input->source) &&
            earlier.count > 0 && bsearch(&name, earlier.at, earlier.count, sizeof name, by_text));
}

/* The number makes it unique. The rest comes from the model, so only plain characters are kept. */
static const char *part_path(Worker *worker, const char *folder, const Part *part, uint32_t index,
                             unsigned attempt)
{
    Str name = part->model->graph.name;
    char stem[LONGEST_STEM + 1] = {0};
    for (size_t at = 0; at < name.size && at < LONGEST_STEM; at++)
        stem[at] = (char)(starts_word(name.at[at]) || is_digit(name.at[at]) ? name.at[at] : '_');
    const char *suffix = attempt ? str_format(worker, ".%u", attempt).at : "";
    return str_format(worker, "%s/%03u_%s%s.onnx", folder, index, stem, suffix).at;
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

typedef struct PartFile {
    const Model *model;
    const char *path;
    regraft_weights weights;
    regraft_sharing sharing;
} PartFile;

static void save_part(Worker *worker, void *context)
{
    const PartFile *file = context;
    model_save(worker, file->model, file->path, file->weights, file->sharing);
}

static PartFile *plan_files(Worker *worker, const Request *request, const Model *input, Parts parts,
                            Paths earlier)
{
    PartFile *files = NEW(worker, PartFile, parts.count);
    Usages *usages = usages_new(worker, (regraft_strings){0});
    for (uint32_t index = 0; index < parts.count; index++) {
        const char *path = NULL;
        for (unsigned attempt = 0; !path || !may_replace(path, earlier, input); attempt++)
            path = part_path(worker, request->folder, &parts.at[index], index, attempt);
        files[index] = (PartFile){parts.at[index].model, path, request->weights,
                                  sharing_of(worker, usages, path, earlier_weights(worker, path))};
    }
    return files;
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
    check_side_output(worker, manifest_path);
    PartFile *files =
        plan_files(worker, request, model, parts, earlier_parts(worker, manifest_path));

    cJSON *manifest = json_document(worker);
    json_text(worker, manifest, "format", STR("regraft-split"));
    json_integer(worker, manifest, "version", MANIFEST_VERSION);
    list_names(worker, manifest, "inputs", model->graph.inputs, model->graph.input_count);
    list_names(worker, manifest, "outputs", model->graph.outputs, model->graph.output_count);
    cJSON *regions = json_array(worker, manifest, "regions");
    for (uint32_t index = 0; index < parts.count; index++) {
        /* In a job of its own, so that thousands of parts do not add up in memory. */
        regraft_error error;
        if (job_once(&worker->job->runtime, save_part, &files[index], &error) != REGRAFT_OK)
            fail_again(worker, &error);
        describe_part(worker, json_object(worker, regions, NULL), &parts.at[index],
                      str_of(path_name(files[index].path)));
    }
    save_manifest(worker, manifest, manifest_path);
}

regraft_status regraft_model_split(const regraft_model *model, const char *folder,
                                   regraft_weights weights, const regraft_runtime *runtime,
                                   regraft_error *error)
{
    return handle_read(model, split, &(Request){folder, weights}, runtime, error);
}
