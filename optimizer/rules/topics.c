#include "optimizer/rules/topics.h"

const Library *builtin_library(Worker *worker, Reading reading)
{
    Library *library = library_new(worker);
    for (const Topic *topic = builtin_topics; topic->name; topic++) {
        if (topic->helpers)
            library_add_helpers(worker, library, topic->helpers);
        library_parse(worker, library, &topic->source, str_of(topic->name), reading);
    }
    return library;
}
