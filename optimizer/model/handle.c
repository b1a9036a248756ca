#include "optimizer/model/handle.h"

#include "regraft/model.h"

typedef struct Making {
    regraft_model *handle; /* NULL until it is created */
    const char *path;
    MakeModel make;
    void *context;
} Making;

static void make_model(Worker *worker, void *context)
{
    Making *making = context;
    worker->job->subject = making->path;
    if (!making->handle) {
        making->handle = NEW(worker, regraft_model, 1);
        if (making->path)
            making->handle->path = str_format(worker, "%s", making->path).at;
    }
    regraft_model *handle = making->handle;
    JobLink *link = NEW(worker, JobLink, 1);
    *link = (JobLink){worker->job, handle->jobs};
    handle->model = making->make(worker, handle->model, making->context);
    handle->jobs = link;
}

static regraft_status run_making(Making *making, const regraft_runtime *runtime,
                                 regraft_error *error)
{
    Job *job = job_create(runtime, error);
    if (!job)
        return REGRAFT_ERROR_MEMORY;
    regraft_status status = job_run(job, make_model, making, error);
    if (status != REGRAFT_OK)
        job_destroy(job);
    return status;
}

regraft_status handle_create(regraft_model **handle, const char *path, MakeModel make,
                             void *context, const regraft_runtime *runtime, regraft_error *error)
{
    Making making = {NULL, path, make, context};
    double start = seconds_now();
    regraft_status status = run_making(&making, runtime, error);
    *handle = status == REGRAFT_OK ? making.handle : NULL;
    if (*handle)
        (*handle)->read_seconds = seconds_now() - start;
    return status;
}

regraft_status handle_change(regraft_model *handle, MakeModel make, void *context,
                             const regraft_runtime *runtime, regraft_error *error)
{
    return run_making(&(Making){handle, handle->path, make, context}, runtime, error);
}

typedef struct Reading {
    const regraft_model *handle;
    ReadModel read;
    void *context;
} Reading;

static void read_model(Worker *worker, void *context)
{
    const Reading *reading = context;
    worker->job->subject = reading->handle->path;
    reading->read(worker, reading->handle->model, reading->context);
}

regraft_status handle_read(const regraft_model *handle, ReadModel read, void *context,
                           const regraft_runtime *runtime, regraft_error *error)
{
    return job_once(runtime, read_model, &(Reading){handle, read, context}, error);
}

void regraft_model_free(regraft_model *model)
{
    for (const JobLink *link = model ? model->jobs : NULL; link;) {
        Job *job = link->job;
        link = link->earlier;
        job_destroy(job);
    }
}
