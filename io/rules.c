/* Reading rule files. */
#include "regraft/rules.h"

#include "io/disk/file.h"
#include "optimizer/pattern/syntax/handle.h"

typedef struct Loading {
    regraft_rules *rules;
    const char *path;
} Loading;

static void load(Worker *worker, void *context)
{
    const Loading *loading = context;
    const char *what = str_format(worker, "%s: ", str_shown(worker, str_of(loading->path))).at;
    rules_add(worker, loading->rules, loading->path,
              file_open(worker, loading->path, what, false)->bytes);
}

regraft_status regraft_rules_load(regraft_rules *rules, const char *path, regraft_error *error)
{
    return job_run(rules->job, load, &(Loading){rules, path}, error);
}
