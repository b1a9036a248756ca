/* The --report option. */
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/settings.h"

const Option report_options[] = {
    {"report", "FILE.json", "Write the counts, sizes and time of each phase as JSON"},
    {0},
};

static _Noreturn void refuse(Call *call, const char *path)
{
    stop(call, "%s: cannot write the report: %s", path, strerror(errno));
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return strcmp(a, b) == 0 || (stat(a, &first) == 0 && stat(b, &second) == 0 &&
                                 first.st_dev == second.st_dev && first.st_ino == second.st_ino);
}

static void spare_files(Call *call, const char *report, regraft_strings files)
{
    for (size_t index = 0; index < files.count; index++)
        if (is_same_file(report, files.at[index]))
            stop(call, "the report would replace %s", files.at[index]);
}

void probe_report(Call *call)
{
    const char *path = option_text(call, "report");
    if (!path)
        return;
    spare_files(call, path, (regraft_strings){call->operands, (size_t)call->operand_count});
    spare_files(call, path, option_list(call, "rules"));
    require(call, regraft_report_path_check(path, &call->error));
    const char *folder = dirname(hold(call, strdup(path), free));
    const char *to_be_made = option_text(call, "out");
    if (access(path, W_OK) != 0 && (errno != ENOENT || (!to_be_made && access(folder, W_OK) != 0)))
        refuse(call, path);
}

void write_report(Call *call, char *json)
{
    hold(call, json, regraft_free);
    const char *path = option_text(call, "report");
    require(call, regraft_report_path_check(path, &call->error)); /* the work has made new files */
    FILE *file = fopen(path, "w");
    if (!file)
        refuse(call, path);
    bool written = fprintf(file, "%s\n", json) >= 0;
    if (fclose(file) != 0 || !written)
        refuse(call, path);
}
