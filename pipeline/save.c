/* Optimizes a model, has the result judged if that is asked for, and saves it. */
#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/disk/file.h"
#include "io/format.h"
#include "io/save.h"
#include "optimizer/model/handle.h"
#include "regraft/files.h"

typedef struct Request {
    const regraft_saving *saving;
    regraft_outcome *outcome;
    const char *original;
    regraft_options options; /* a copy, if there is a survey */
    const char **surveyed;
} Request;

/* It holds nothing but a model and its weights. */
static void remove_folder(void *path)
{
    DIR *folder = *(const char *)path ? opendir(path) : NULL;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(path);
}

/* Beside the output, where there has to be room for a model. It goes with the job. */
static const char *temporary_folder(Worker *worker, const char *output)
{
    Str pattern = str_format(worker, "%s/.regraft-XXXXXX", path_folder(worker, output));
    char *path = NEW(worker, char, pattern.size + 1);
    job_defer(worker, remove_folder, path);
    if (!mkdtemp(memcpy(path, pattern.at, pattern.size))) {
        *path = '\0';
        worker->job->subject = output;
        fail_system(worker, "cannot be written");
    }
    return path;
}

/* The caller frees `surveyed`, the longer list that this puts into the options. */
static void survey(Worker *worker, void *context)
{
    Request *request = context;
    regraft_strings own = request->options.keep_float, more = {0};
    regraft_error error = {0};
    regraft_status status =
        request->saving->survey(request->saving->check_user, request->original, &more, &error);
    worker->job->subject = request->original;
    if (status != REGRAFT_OK)
        fail(worker, status, "%s", error.message);
    const char **names = calloc(own.count + more.count + 1, sizeof *names);
    if (!names)
        fail(worker, REGRAFT_ERROR_MEMORY, "out of memory");
    for (size_t index = 0; index < own.count + more.count; index++)
        names[index] = index < own.count ? own.at[index] : more.at[index - own.count];
    request->options.keep_float = (regraft_strings){names, own.count + more.count};
    request->surveyed = names;
}

static void judge(Worker *worker, const Model *model, void *context)
{
    const Request *request = context;
    const char *folder = temporary_folder(worker, request->outcome->output);
    const char *copy = str_format(worker, "%s/optimized.onnx", folder).at;
    model_save(worker, model, copy, REGRAFT_WEIGHTS_AUTO, REGRAFT_SHARING_UNKNOWN);
    regraft_error error = {0};
    regraft_status status =
        request->saving->check(request->saving->check_user, request->original, copy, &error);
    worker->job->subject = request->original;
    if (status != REGRAFT_OK)
        fail(worker, status, "%s", error.message);
}

static void save(Worker *worker, const Model *model, void *context)
{
    const Request *request = context;
    regraft_outcome *outcome = request->outcome;
    double start = seconds_now();
    outcome->bytes_after = model_save(worker, model, outcome->output, request->saving->weights,
                                      request->saving->sharing);
    outcome->write_seconds = seconds_now() - start;
}

static void check_output_name(Worker *worker, void *path)
{
    worker->job->subject = path;
    format_of_path(worker, path);
}

regraft_status regraft_optimize_and_save(regraft_outcome *outcome, regraft_model *model,
                                         const char *output, const regraft_saving *saving,
                                         const regraft_options *options,
                                         const regraft_runtime *runtime, regraft_error *error)
{
    double start = seconds_now();
    *outcome = (regraft_outcome){.input = model->path ? model->path : "",
                                 .output = output,
                                 .bytes_before = model->model->stored_bytes,
                                 .read_seconds = model->read_seconds};
    Request request = {saving ? saving : &(regraft_saving){0}, outcome, model->path};
    regraft_status status = job_once(runtime, check_output_name, (void *)output, error);
    if (status == REGRAFT_OK && request.saving->check && request.saving->survey && options &&
        options->version == REGRAFT_OPTIONS_VERSION) {
        request.options = *options;
        options = &request.options;
        status = job_once(runtime, survey, &request, error);
    }
    if (status == REGRAFT_OK)
        status = regraft_optimize(&outcome->report, model, options, runtime, error);
    free(request.surveyed);
    if (status == REGRAFT_OK && request.saving->check)
        status = handle_read(model, judge, &request, runtime, error);
    if (status == REGRAFT_OK)
        status = handle_read(model, save, &request, runtime, error);
    outcome->seconds = outcome->read_seconds + seconds_now() - start;
    return status;
}
