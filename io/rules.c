/* Reading rule files. */
#include "regraft/rules.h"

#include <unistd.h>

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

static void load_profile(Worker *worker, void *context)
{
    const Loading *loading = context;
    const char *name = loading->path, *text = regraft_profile_text(name);
    if (text)
        rules_add(worker, loading->rules, name, str_of(text));
    else if (strpbrk(name, "./") || access(name, F_OK) == 0)
        load(worker, context);
    else
        fail(worker, REGRAFT_ERROR_ARGUMENT,
             "there is no profile '%s': give onnxruntime, openvino or a rule file",
             str_shown(worker, str_of(name)));
}

regraft_status regraft_rules_load_profile(regraft_rules *rules, const char *name,
                                          regraft_error *error)
{
    return job_run(rules->job, load_profile, &(Loading){rules, name}, error);
}
