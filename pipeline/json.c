#include "pipeline/json.h"

#include <inttypes.h>
#include <math.h>

static _Noreturn void out_of_memory(Worker *worker)
{
    fail(worker, REGRAFT_ERROR_MEMORY, "out of memory");
}

static void delete_document(void *slot)
{
    cJSON_Delete(*(cJSON **)slot);
}

cJSON *json_document(Worker *worker)
{
    cJSON **slot = NEW(worker, cJSON *, 1);
    job_defer(worker, delete_document, slot);
    *slot = cJSON_CreateObject();
    if (!*slot)
        out_of_memory(worker);
    return *slot;
}

static cJSON *attach(Worker *worker, cJSON *parent, const char *key, cJSON *item)
{
    if (key ? cJSON_AddItemToObject(parent, key, item) : cJSON_AddItemToArray(parent, item))
        return item;
    cJSON_Delete(item);
    out_of_memory(worker);
}

cJSON *json_object(Worker *worker, cJSON *parent, const char *key)
{
    return attach(worker, parent, key, cJSON_CreateObject());
}

cJSON *json_array(Worker *worker, cJSON *parent, const char *key)
{
    return attach(worker, parent, key, cJSON_CreateArray());
}

void json_null(Worker *worker, cJSON *parent, const char *key)
{
    attach(worker, parent, key, cJSON_CreateNull());
}

void json_bool(Worker *worker, cJSON *parent, const char *key, bool truth)
{
    attach(worker, parent, key, cJSON_CreateBool(truth));
}

/* As raw digits, because cJSON's own numbers are doubles. */
void json_integer(Worker *worker, cJSON *parent, const char *key, int64_t number)
{
    attach(worker, parent, key, cJSON_CreateRaw(str_format(worker, "%" PRId64, number).at));
}

void json_seconds(Worker *worker, cJSON *parent, const char *key, double seconds)
{
    attach(worker, parent, key, cJSON_CreateNumber(round(seconds * 1e6) / 1e6));
}

void json_text(Worker *worker, cJSON *parent, const char *key, Str text)
{
    attach(worker, parent, key, cJSON_CreateString(str_shown(worker, text)));
}

void json_name(Worker *worker, cJSON *parent, const char *key, Str name)
{
    size_t at = 0;
    for (size_t length = 1; at < name.size && length > 0; at += length)
        length = name.at[at] ? character_length(name.at + at, name.size - at) : 0;
    const char *text = at == name.size ? str_format(worker, "%.*s", (int)name.size, name.at).at
                                       : str_shown(worker, name);
    attach(worker, parent, key, cJSON_CreateString(text));
}

char *json_print(Worker *worker, const cJSON *document)
{
    char *text = cJSON_Print(document);
    if (!text)
        out_of_memory(worker);
    return text;
}
