/* Plans a batch: finds the models, and names their outputs so that no two meet.
 *
 * An output is named by the end of its input's absolute path: the file's name, or the path below
 * the folder that was given. Names that meet take in one more parent folder until they differ. */
#include <errno.h>
#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "io/disk/file.h"
#include "io/disk/output.h"
#include "pipeline/batch.h"

typedef struct Found {
    const char *path;     /* as the caller spells it */
    const char *absolute; /* with the links in its folders resolved */
    const char *name;     /* the end of `absolute` that names the output; NULL if listed earlier */
    uint64_t size;
    const char *source, *target; /* the files that it reads and replaces, behind any links */
} Found;

typedef struct Plan {
    regraft_strings inputs;
    const char *folder;
    const char *absolute_folder;
    LIST(Found) found;
    Batch *batch;
} Plan;

/* A path that does not exist stays as it is. */
static const char *resolved(Worker *worker, const char *path)
{
    const char *absolute = path_resolved(worker, path);
    return absolute ? absolute : path;
}

/* `name` is the end of `path` that lies below `absolute_folder`. */
static void add_found(Worker *worker, Plan *plan, const char *path, const char *name,
                      const char *absolute_folder, uint64_t size)
{
    const char *absolute = path_joined(worker, absolute_folder, name);
    LIST_PUSH(worker, plan->found,
              (Found){str_format(worker, "%s", path).at, absolute,
                      absolute + strlen(absolute) - strlen(name), size});
}

static void add_file(Worker *worker, Plan *plan, const char *path, uint64_t size)
{
    add_found(worker, plan, path, path_name(path), resolved(worker, path_folder(worker, path)),
              size);
}

/* ONNX keeps test tensors in .pb files too, so those count only if they read as models. */
static bool is_model_file(const char *path)
{
    regraft_format format;
    if (!regraft_format_of_path(&format, path))
        return false;
    if (strcasecmp(strrchr(path, '.'), ".pb") != 0)
        return true;
    regraft_model *model;
    regraft_status status = regraft_model_load(&model, path, NULL, NULL);
    regraft_model_free(model);
    return status != REGRAFT_ERROR_FORMAT;
}

static bool is_passed_over(Worker *worker, const Plan *plan, const FTSENT *entry)
{
    if (entry->fts_level == FTS_ROOTLEVEL)
        return false;
    return entry->fts_name[0] == '.' ||
           (entry->fts_info == FTS_D &&
            strcmp(resolved(worker, entry->fts_path), plan->absolute_folder) == 0);
}

static int by_entry_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void close_walk(void *slot)
{
    if (*(FTS **)slot)
        fts_close(*(FTS **)slot);
}

/* Hidden entries and the output folder are passed over. A folder that cannot be read is listed like
 * a model, so that it fails like one. */
static void add_folder(Worker *worker, Plan *plan, const char *folder)
{
    FTS **walk = NEW(worker, FTS *, 1);
    job_defer(worker, close_walk, walk);
    *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL, by_entry_name);
    if (!*walk)
        fail_system(worker, folder);
    const char *absolute = resolved(worker, folder);
    for (FTSENT *entry; (entry = fts_read(*walk));) {
        job_progress(worker, plan->found.count, 0);
        int kind = entry->fts_info;
        if (is_passed_over(worker, plan, entry)) {
            fts_set(*walk, entry, FTS_SKIP);
        } else if (kind == FTS_DNR) {
            add_file(worker, plan, entry->fts_path, 0);
        } else if ((kind == FTS_F || kind == FTS_SLNONE) && is_model_file(entry->fts_path)) {
            const char *below = entry->fts_path + strlen(folder);
            add_found(worker, plan, entry->fts_path, below + strspn(below, "/"), absolute,
                      (uint64_t)entry->fts_statp->st_size);
        }
    }
}

static int by_absolute(const void *a, const void *b)
{
    return strcmp((*(Found *const *)a)->absolute, (*(Found *const *)b)->absolute);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(Found *const *)a)->name, (*(Found *const *)b)->name);
}

static Found **sorted(Worker *worker, Plan *plan, int (*order)(const void *, const void *))
{
    Found **items = SCRATCH(worker, Found *, plan->found.count);
    for (uint32_t index = 0; index < plan->found.count; index++)
        items[index] = &plan->found.at[index];
    qsort(items, plan->found.count, sizeof *items, order);
    return items;
}

static void drop_nameless(Plan *plan)
{
    uint32_t kept = 0;
    for (uint32_t index = 0; index < plan->found.count; index++)
        if (plan->found.at[index].name)
            plan->found.at[kept++] = plan->found.at[index];
    plan->found.count = kept;
}

/* A file that is listed twice is optimized once, in its first place. */
static void drop_repeats(Worker *worker, Plan *plan)
{
    Found **items = sorted(worker, plan, by_absolute);
    Found *first = items[0];
    for (uint32_t index = 1; index < plan->found.count; index++) {
        Found *item = items[index];
        bool repeated = by_absolute(&first, &item) == 0;
        if (repeated)
            (item < first ? first : item)->name = NULL;
        if (!repeated || item < first)
            first = item;
    }
    drop_nameless(plan);
}

/* False if the name is the whole path already. */
static bool lengthen_name(Found *item)
{
    if (item->name - item->absolute < 2)
        return false;
    do
        item->name--;
    while (item->name > item->absolute && item->name[-1] != '/');
    return true;
}

static void separate_names(Worker *worker, Plan *plan)
{
    for (bool changed = true; changed;) {
        changed = false;
        Found **items = sorted(worker, plan, by_name);
        for (uint32_t begin = 0, end = 0; begin < plan->found.count; begin = end) {
            while (end < plan->found.count && by_name(&items[begin], &items[end]) == 0)
                end++;
            for (uint32_t index = begin; end - begin > 1 && index < end; index++)
                changed |= lengthen_name(items[index]);
        }
    }
}

static int by_source(const void *a, const void *b)
{
    return strcmp((*(Found *const *)a)->source, (*(Found *const *)b)->source);
}

/* Of those with one target, the input that is that very file comes first. */
static int by_target(const void *first, const void *second)
{
    const Found *a = *(Found *const *)first, *b = *(Found *const *)second;
    int order = strcmp(a->target, b->target);
    order = order ? order : !strcmp(b->absolute, b->target) - !strcmp(a->absolute, a->target);
    return order ? order : (a > b) - (a < b);
}

static void follow_links(Worker *worker, const Plan *plan, Found *item)
{
    const char *output = path_joined(worker, plan->absolute_folder, item->name);
    item->source = resolved(worker, item->absolute);
    item->target = path_resolved(worker, output);
    if (!item->target && errno == ENOENT)
        output = output_target(worker, output);
    if (!item->target)
        item->target =
            path_joined(worker, resolved(worker, path_folder(worker, output)), path_name(output));
}

/* A model may replace itself, but not another, which may not have been read yet. Links can also
 * lead two outputs to one file: that is written once if they are of one model. */
static void protect_files(Worker *worker, Plan *plan)
{
    uint32_t count = plan->found.count;
    for (uint32_t index = 0; index < count; index++)
        follow_links(worker, plan, &plan->found.at[index]);
    Found **sources = sorted(worker, plan, by_source), **items = sorted(worker, plan, by_target);
    for (uint32_t index = 0; index < count; index++) {
        Found *item = items[index];
        const Found *key = &(Found){.source = item->target};
        Found **hit = bsearch(&key, sources, count, sizeof *sources, by_source);
        if (hit && by_source(hit, &item) != 0)
            fail(worker, REGRAFT_ERROR_ARGUMENT, "the output of %s would replace the input %s",
                 item->path, (*hit)->path);
        if (index == 0 || strcmp(items[index - 1]->target, item->target) != 0)
            continue;
        if (by_source(&items[index - 1], &item) != 0)
            fail(worker, REGRAFT_ERROR_ARGUMENT, "the outputs of %s and %s are both %s",
                 items[index - 1]->path, item->path, item->target);
        item->name = NULL;
    }
    drop_nameless(plan);
}

static Batch *batch_of(Worker *worker, const Plan *plan)
{
    Batch *batch = NEW(worker, Batch, 1);
    batch->outcomes = NEW(worker, regraft_outcome, plan->found.count);
    batch->file_sizes = NEW(worker, uint64_t, plan->found.count);
    for (uint32_t index = 0; index < plan->found.count; index++) {
        const Found *item = &plan->found.at[index];
        batch->outcomes[index].input = item->path;
        batch->outcomes[index].output = path_joined(worker, plan->folder, item->name);
        batch->file_sizes[index] = item->size;
    }
    batch->view = (regraft_batch){batch->outcomes, plan->found.count};
    batch->plan = worker->job;
    return batch;
}

static void make_plan(Worker *worker, void *context)
{
    Plan *plan = context;
    worker->job->phase = "find";
    if (!*plan->folder)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "the output folder has no name");
    plan->absolute_folder = resolved(worker, plan->folder);
    for (size_t index = 0; index < plan->inputs.count; index++) {
        const char *path = plan->inputs.at[index];
        struct stat facts;
        bool exists = stat(path, &facts) == 0;
        if (exists && S_ISDIR(facts.st_mode))
            add_folder(worker, plan, path);
        else
            add_file(worker, plan, path, exists ? (uint64_t)facts.st_size : 0);
    }
    if (plan->found.count > 0) {
        drop_repeats(worker, plan);
        separate_names(worker, plan);
        protect_files(worker, plan);
    }
    plan->batch = batch_of(worker, plan);
}

regraft_status regraft_batch_plan(regraft_batch **batch, regraft_strings inputs, const char *folder,
                                  const regraft_runtime *runtime, regraft_error *error)
{
    *batch = NULL;
    Job *job = job_create(runtime, error);
    if (!job)
        return REGRAFT_ERROR_MEMORY;
    Plan plan = {inputs, folder};
    regraft_status status = job_run(job, make_plan, &plan, error);
    if (status == REGRAFT_OK)
        *batch = &plan.batch->view;
    else
        job_destroy(job);
    return status;
}
