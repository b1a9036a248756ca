/* What every call shares: statuses, errors, threads, progress and the handles.
 *
 * Outputs come first and the error last. `runtime` and `error` may be NULL. Any number of threads
 * may use one handle at once through calls that take it as const. */
#ifndef REGRAFT_BASE_H
#define REGRAFT_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define REGRAFT_API extern "C" __attribute__((visibility("default")))
#else
#define REGRAFT_API __attribute__((visibility("default")))
#endif
#define REGRAFT_MUST_USE __attribute__((warn_unused_result))

typedef enum regraft_status {
    REGRAFT_OK = 0,
    REGRAFT_DIFFERENT,      /* not a failure: the answer to a comparison is no */
    REGRAFT_ERROR_ARGUMENT, /* an option that makes no sense, or names nothing */
    REGRAFT_ERROR_IO,       /* the system refused a read or a write */
    REGRAFT_ERROR_FORMAT,   /* the bytes are not a model */
    REGRAFT_ERROR_MODEL,    /* the model is malformed: a cycle, an undefined value */
    REGRAFT_ERROR_RULE,     /* a rule does not parse, changes a type or never ends */
    REGRAFT_ERROR_LIMIT,    /* past one of the limits in docs/limits.md */
    REGRAFT_ERROR_MEMORY,
    REGRAFT_ERROR_CANCELLED,
    REGRAFT_ERROR_INTERNAL /* a check of Regraft's own work failed */
} regraft_status;

typedef struct regraft_error {
    regraft_status status;
    char message[2048];
} regraft_error;

/* Called now and then on the calling thread. `total` is 0 when unknown. Return false to cancel. */
typedef bool (*regraft_progress)(void *user, const char *phase, uint64_t done, uint64_t total);

typedef struct regraft_runtime {
    uint32_t threads; /* 0: one for each core */
    regraft_progress progress;
    void *user;
} regraft_runtime;

typedef struct regraft_model regraft_model;
typedef struct regraft_rules regraft_rules;

REGRAFT_API const char *regraft_version(void);

/* Frees a buffer or text that the library returned. */
REGRAFT_API void regraft_free(void *memory);

/* Stops the calling thread's idle helper threads. Call it before fork() if the child will use
 * Regraft: GNU OpenMP otherwise waits in the child for threads that are not there. */
REGRAFT_API void regraft_before_fork(void);

#endif
