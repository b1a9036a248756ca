/* Files are told apart by device and inode, so links and other spellings of a name are seen
 * through.
 */
#include "io/sharing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <unistd.h>

#include "io/disk/file.h"
#include "io/disk/output.h"
#include "parallel/table.h"

/* So many of the names for weights are looked at, whether or not the earlier ones are taken. */
enum { USUAL_NAMES = 3 };

/* What is known of a folder, or of a file that a model names. */
typedef struct Usage {
    uint64_t device, inode;
    const char *users[2]; /* of a file: the first two, each by its `model_key` */
    bool is_counted;      /* of a folder */
    bool has_blind_spots; /* of a folder: what we could not read there may use any of its files */
} Usage;

struct Usages {
    Table *table;
    regraft_strings uncounted; /* models from elsewhere */
};

Usages *usages_new(Worker *worker, regraft_strings models)
{
    return lasting_copy(worker, &(Usages){table_new(worker, 16), models}, 1, sizeof(Usages));
}

static bool usage_matches(const void *key, Entry entry)
{
    const Usage *a = key, *b = entry_pointer(entry);
    return a->device == b->device && a->inode == b->inode;
}

static const void *copy_usage(Worker *worker, const void *key)
{
    return lasting_copy(worker, key, 1, sizeof(Usage));
}

/* NULL if there is no such file. */
static Usage *usage_of(Worker *worker, Usages *usages, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    Usage key = {status.st_dev, status.st_ino};
    return (Usage *)table_intern(worker, usages->table, hash_stir(key.device, key.inode),
                                 usage_matches, &key, copy_usage);
}

/* A link within a folder is one more name for a model. A link from another folder is a model of its
 * own, since it finds other weights files. */
static const char *model_key(Worker *worker, const char *path)
{
    const char *real = path_resolved(worker, path), *folder = path_folder(worker, path);
    if (real && path_is_same(folder, path_folder(worker, real)))
        return real;
    const char *real_folder = path_resolved(worker, folder);
    return path_joined(worker, real_folder ? real_folder : folder, path_name(path));
}

/* A location counts from the folder of the model's path, or else from where the model really is. */
static Content count_model(Worker *worker, Usages *usages, const char *path)
{
    Paths locations = {0};
    Content content = peek(worker, path, &locations);
    if (locations.count == 0)
        return content;
    const char *key = model_key(worker, path);
    const char *folders[] = {path_folder(worker, path),
                             path_folder(worker, output_target(worker, path))};
    for (uint32_t index = 0; index < locations.count; index++) {
        const char *location = locations.at[index];
        Usage *usage = location[0] == '/' ? usage_of(worker, usages, location) : NULL;
        for (size_t at = 0; !usage && at < COUNT_OF(folders); at++)
            usage = usage_of(worker, usages, path_joined(worker, folders[at], location));
        if (usage && !usage->users[0])
            usage->users[0] = key;
        else if (usage && strcmp(usage->users[0], key) != 0)
            usage->users[1] = key;
    }
    return content;
}

static void close_listing(void *slot)
{
    if (*(DIR **)slot)
        closedir(*(DIR **)slot);
    *(DIR **)slot = NULL;
}

static bool is_ours(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

/* Returns whether every model in the folder is known. Other users' private files do not count. */
static bool count_folder(Worker *worker, Usages *usages, const char *path)
{
    for (; usages->uncounted.count > 0; usages->uncounted.count--)
        count_model(worker, usages, *usages->uncounted.at++);
    Usage *folder = usage_of(worker, usages, path);
    if (!folder || folder->is_counted)
        return folder && !folder->has_blind_spots;
    folder->is_counted = true;
    DIR **listing = NEW(worker, DIR *, 1);
    job_defer(worker, close_listing, listing);
    *listing = opendir(path);
    if (!*listing && errno != EACCES)
        fail_system(worker, path);
    for (const struct dirent *entry; *listing && (errno = 0, entry = readdir(*listing));) {
        job_progress(worker, 0, 0);
        const char *file = path_joined(worker, path, entry->d_name);
        if (count_model(worker, usages, file) == CONTENT_UNREADABLE && is_ours(file))
            folder->has_blind_spots = true;
    }
    folder->has_blind_spots |= !*listing || errno != 0;
    close_listing(listing);
    return !folder->has_blind_spots;
}

/* A model that is known to use the file, other than the one with this key. */
static const char *other_user(Worker *worker, Usages *usages, const char *path, const char *key)
{
    const Usage *usage = usage_of(worker, usages, path);
    if (!usage || !usage->users[0])
        return NULL;
    return strcmp(usage->users[0], key) != 0 ? usage->users[0] : usage->users[1];
}

static bool may_be_used(Worker *worker, Usages *usages, const char *path, const char *key)
{
    return !count_folder(worker, usages, path_folder(worker, path)) ||
           other_user(worker, usages, path, key);
}

static void refuse_weights(Worker *worker, Usages *usages, const char *path)
{
    count_folder(worker, usages, path_folder(worker, path));
    count_folder(worker, usages, path_folder(worker, output_target(worker, path)));
    const char *user = other_user(worker, usages, path, "");
    if (user) {
        worker->job->subject = path;
        fail(worker, REGRAFT_ERROR_ARGUMENT, "cannot be written: it holds the weights of %s", user);
    }
}

const char *weights_path(Worker *worker, const char *output, unsigned number)
{
    return number ? str_format(worker, "%s.%u.data", output, number).at
                  : str_format(worker, "%s.data", output).at;
}

Paths earlier_weights(Worker *worker, const char *output)
{
    Paths weights = {0};
    Usages *alone = NULL;
    for (unsigned number = 0;; number++) {
        const char *path = weights_path(worker, output, number);
        if (!path_is_taken(path)) {
            if (number + 1 >= USUAL_NAMES)
                return weights;
            continue;
        }
        if (!alone) {
            alone = usages_new(worker, (regraft_strings){0});
            count_model(worker, alone, output);
        }
        if (other_user(worker, alone, path, ""))
            LIST_PUSH(worker, weights, path);
    }
}

regraft_sharing sharing_of(Worker *worker, Usages *usages, const char *output, Paths earlier)
{
    Content content = peek(worker, output, NULL);
    if (content != CONTENT_NONE && content != CONTENT_MODEL)
        refuse_weights(worker, usages, output);
    for (uint32_t index = 0; index < earlier.count; index++)
        if (may_be_used(worker, usages, earlier.at[index], model_key(worker, output)))
            return REGRAFT_SHARING_FOUND;
    return REGRAFT_SHARING_NONE;
}

void remove_unused_weights(Worker *worker, Usages *usages, Paths weights)
{
    for (uint32_t index = 0; index < weights.count; index++)
        if (!may_be_used(worker, usages, weights.at[index], ""))
            unlink(weights.at[index]);
}

/* What the name is kept for, or NULL. Such a file need not exist yet to be wanted. */
static const char *purpose_of_name(const char *path)
{
    regraft_format format;
    const char *extension = strrchr(path_name(path), '.');
    if (regraft_format_of_path(&format, path))
        return "a model";
    if (extension && strcasecmp(extension, ".data") == 0)
        return "a weights file";
    return extension && strcasecmp(extension, ".rules") == 0 ? "a rule file" : NULL;
}

void check_side_output(Worker *worker, const char *path)
{
    worker->job->subject = path;
    const char *purpose = purpose_of_name(path);
    purpose = purpose ? purpose : purpose_of_name(output_target(worker, path));
    if (purpose)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "cannot be written as JSON: that is the name of %s",
             purpose);
    Content content = peek(worker, path, NULL);
    if (content == CONTENT_TEXT)
        refuse_weights(worker, usages_new(worker, (regraft_strings){0}), path);
    else if (content != CONTENT_NONE && content != CONTENT_OWN_JSON)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "cannot be written as JSON: it %s",
             content == CONTENT_MODEL ? "is a model" : "may hold a model or its weights");
}

static void check_report_path(Worker *worker, void *path)
{
    check_side_output(worker, path);
}

regraft_status regraft_report_path_check(const char *path, regraft_error *error)
{
    return job_once(&(regraft_runtime){.threads = 1}, check_report_path, (void *)path, error);
}
