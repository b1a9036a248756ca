/* The public API as a host program uses it. */
#include <criterion/criterion.h>
#include <pthread.h>
#include <string.h>

#include "tests/pipeline/layers.h"

enum { LAYERS = 200, CALLERS = 4 };

static const regraft_options small_regions = {REGRAFT_OPTIONS_VERSION, .region_size = 64};

static regraft_model *parsed(Bytes text)
{
    regraft_model *model;
    regraft_error error;
    cr_assert_eq(
        regraft_model_parse(&model, text.at, text.size, REGRAFT_FORMAT_TEXT, NULL, NULL, &error),
        REGRAFT_OK, "%s", error.message);
    return model;
}

Test(api, optimizes_a_model_from_memory)
{
    Bytes text = layers_text(LAYERS);
    regraft_model *model = parsed(text);
    const regraft_report *report;
    cr_assert_eq(regraft_optimize(&report, model, NULL, NULL, NULL), REGRAFT_OK);
    cr_assert_eq(report->nodes_before, LAYERS * LAYER_NODES);
    cr_assert_eq(report->nodes_after, LAYERS * LAYER_NODES_AFTER);
    regraft_model_free(model);
    regraft_free(text.at);
}

Test(api, a_failure_gives_a_status_a_message_and_no_handle)
{
    regraft_model *model;
    regraft_error error;
    cr_assert_eq(regraft_model_load(&model, "absent.onnx", NULL, &error), REGRAFT_ERROR_IO);
    cr_assert_eq(error.status, REGRAFT_ERROR_IO);
    cr_assert_not_null(strstr(error.message, "absent.onnx"));
    cr_assert_null(model);
}

typedef struct Watcher {
    pthread_t caller;
    unsigned calls, patience;
    bool other_thread;
} Watcher;

static bool watch(void *user, const char *phase, uint64_t done, uint64_t total)
{
    Watcher *watcher = user;
    watcher->other_thread |= !pthread_equal(pthread_self(), watcher->caller);
    cr_assert(*phase && (total == 0 || done <= total));
    return watcher->calls++ < watcher->patience;
}

Test(api, progress_comes_on_the_calling_thread)
{
    Bytes text = layers_text(LAYERS);
    Watcher watcher = {pthread_self(), .patience = UINT32_MAX};
    Bytes result =
        optimized_bytes(text, &small_regions, &(regraft_runtime){3, watch, &watcher}, NULL);
    cr_assert_not_null(result.at);
    cr_assert_gt(watcher.calls, 1);
    cr_assert_not(watcher.other_thread);
    regraft_free(result.at);
    regraft_free(text.at);
}

Test(api, a_cancelled_optimization_leaves_the_model_as_it_was)
{
    Bytes text = layers_text(LAYERS);
    regraft_model *model = parsed(text), *original = parsed(text);
    unsigned patience = 0;
    for (;; patience += 1 + patience / 2) {
        Watcher watcher = {pthread_self(), .patience = patience};
        regraft_runtime runtime = {1, watch, &watcher};
        regraft_status status = regraft_optimize(NULL, model, &small_regions, &runtime, NULL);
        if (status == REGRAFT_OK)
            break;
        cr_assert_eq(status, REGRAFT_ERROR_CANCELLED);
        cr_assert_eq(regraft_equal(model, original, REGRAFT_COMPARE_ORDERED, NULL, NULL),
                     REGRAFT_OK);
    }
    cr_assert_gt(patience, 1);
    cr_assert_eq(regraft_equal(model, original, 0, NULL, NULL), REGRAFT_DIFFERENT);
    regraft_model_free(model);
    regraft_model_free(original);
    regraft_free(text.at);
}

typedef struct Caller {
    pthread_t thread;
    Bytes text, result;
    const regraft_model *shared;
    char digest[33];
} Caller;

static void *call_library(void *context)
{
    Caller *caller = context;
    regraft_runtime runtime = {.threads = 2};
    caller->result = optimized_bytes(caller->text, &small_regions, &runtime, NULL);
    regraft_hash(caller->digest, caller->shared, &runtime, NULL);
    return NULL;
}

Test(api, several_threads_call_at_once)
{
    Bytes text = layers_text(LAYERS);
    regraft_model *shared = parsed(text);
    Caller alone = {.text = text, .shared = shared}, callers[CALLERS];
    call_library(&alone);
    for (Caller *caller = callers; caller < callers + CALLERS; caller++) {
        *caller = (Caller){.text = text, .shared = shared};
        cr_assert_eq(pthread_create(&caller->thread, NULL, call_library, caller), 0);
    }
    for (Caller *caller = callers; caller < callers + CALLERS; caller++) {
        pthread_join(caller->thread, NULL);
        cr_assert(bytes_equal(caller->result, alone.result));
        cr_assert_str_eq(caller->digest, alone.digest);
        regraft_free(caller->result.at);
    }
    regraft_free(alone.result.at);
    regraft_model_free(shared);
    regraft_free(text.at);
}

Test(api, reads_sizes)
{
    uint64_t bytes;
    cr_assert(regraft_parse_size(&bytes, "4096") && bytes == 4096);
    cr_assert(regraft_parse_size(&bytes, "64kb") && bytes == 64 << 10);
    cr_assert(regraft_parse_size(&bytes, "1.5 GiB") && bytes == 3U << 29);
    const char *refused[] = {"", "-1", "KB", "1XB", "1KBs", "99999999999TB"};
    for (size_t index = 0; index < sizeof refused / sizeof *refused; index++)
        cr_assert_not(regraft_parse_size(&bytes, refused[index]), "%s", refused[index]);
}
