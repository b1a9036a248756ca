/* The formats, and the extensions that select them. */
#ifndef REGRAFT_IO_FORMAT_H
#define REGRAFT_IO_FORMAT_H

#include "parallel/job.h"
#include "regraft/model.h"

/* Fails if the extension names no format. */
regraft_format format_of_path(Worker *worker, const char *path);

/* Fails unless `format` is one of the enum's values. */
void format_check(Worker *worker, regraft_format format);

#endif
