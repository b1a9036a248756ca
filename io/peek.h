/* Looks into a file of any name and content, without loading it: is it a model, and which weights
 * files does it name? Only the structure of a model is read, never its tensors. */
#ifndef REGRAFT_IO_PEEK_H
#define REGRAFT_IO_PEEK_H

#include "optimizer/model/str.h"

typedef enum Content {
    CONTENT_NONE, /* absent, empty, or no regular file */
    CONTENT_UNREADABLE,
    CONTENT_MODEL,
    CONTENT_OWN_JSON, /* laid out as Regraft writes a report or a manifest */
    CONTENT_TEXT,
    CONTENT_BINARY
} Content;

typedef LIST(const char *) Paths;

/* Unless `locations` is NULL, it gains those of the model's external tensors. A model that is
 * damaged gives those that come before the damage. */
Content peek(Worker *worker, const char *path, Paths *locations);

#endif
