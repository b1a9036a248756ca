/* Builds cJSON trees that belong to the job, so that a failed allocation unwinds. */
#ifndef REGRAFT_PIPELINE_JSON_H
#define REGRAFT_PIPELINE_JSON_H

#include <cJSON.h>

#include "optimizer/model/str.h"

cJSON *json_document(Worker *worker);

/* Each adds a member to an object, or with a NULL `key` an item to an array. */
cJSON *json_object(Worker *worker, cJSON *parent, const char *key);
cJSON *json_array(Worker *worker, cJSON *parent, const char *key);
void json_null(Worker *worker, cJSON *parent, const char *key);
void json_bool(Worker *worker, cJSON *parent, const char *key, bool truth);
void json_integer(Worker *worker, cJSON *parent, const char *key, int64_t number);
void json_seconds(Worker *worker, cJSON *parent, const char *key, double seconds);
void json_text(Worker *worker, cJSON *parent, const char *key, Str text); /* as `str_shown` */

/* A name that programs will look up: exact, unless JSON cannot hold it. */
void json_name(Worker *worker, cJSON *parent, const char *key, Str name);

/* The document's text, for the caller of the library to free. */
char *json_print(Worker *worker, const cJSON *document);

#endif
