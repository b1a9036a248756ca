#include "optimizer/rules/topics.h"

static void add_topic(Worker *worker, Library *library, const Topic *topic, Reading reading)
{
    if (topic->helpers)
        library_add_helpers(worker, library, topic->helpers);
    library_parse(worker, library, &topic->source, str_of(topic->name), reading);
}

/* The first topic is the prelude. Each other one starts from the prelude's definitions and the
 * rules so far, in a library of its own, which its rules keep for when they are read in full. A
 * further file of a topic keeps the definitions. */
const Library *builtin_library(Worker *worker, Reading reading)
{
    size_t count = 1;
    while (builtin_topics[count].name)
        count++;
    Library *libraries = NEW(worker, Library, count), *last = &libraries[count - 1];
    libraries[0] = *library_new(worker);
    add_topic(worker, libraries, builtin_topics, reading);
    for (size_t at = 1; at < count; at++) {
        libraries[at] = libraries[at - 1];
        if (strcmp(builtin_topics[at].name, builtin_topics[at - 1].name) != 0)
            memcpy(libraries[at].buckets, libraries[0].buckets, sizeof libraries->buckets);
        add_topic(worker, &libraries[at], &builtin_topics[at], reading);
    }
    for (Library *library = libraries; library < last; library++) /* one tree numbers them all */
        library->rules = last->rules;
    return last;
}
