#include "io/peek.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "io/disk/file.h"
#include "io/format.h"
#include "io/onnx/onnx.h"

enum { HEAD_SIZE = 8192 };

typedef struct Peek {
    const char *path;
    Paths *locations;
    int descriptor;
    Str mapping;
    Content content;
} Peek;

static const char *find(Str bytes, const char *word)
{
    return memmem(bytes.at, bytes.size, word, strlen(word));
}

static bool is_text(Str bytes)
{
    for (size_t index = 0; index < bytes.size; index++)
        if ((unsigned char)bytes.at[index] < ' ' && !memchr("\t\n\r\f\033", bytes.at[index], 5))
            return false;
    return true;
}

/* ONNX's own syntax, and protobuf's text and JSON, in which the onnx package also saves models. */
static bool is_text_model(const char *path, Str head)
{
    regraft_format format;
    return (regraft_format_of_path(&format, path) && format == REGRAFT_FORMAT_TEXT) ||
           find(head, "ir_version") || find(head, "irVersion") || find(head, "opset_import");
}

/* Takes the next quoted string out of `text`, and gives it without its backslashes. */
static Str take_quoted(Worker *worker, Str *text)
{
    const char *end = text->at + text->size, *at = memchr(text->at, '"', text->size);
    char *string = SCRATCH(worker, char, PATH_MAX);
    size_t size = 0;
    for (at = at ? at + 1 : end; at < end && *at != '"' && size < PATH_MAX; at++) {
        at += *at == '\\' && at + 1 < end;
        string[size++] = *at;
    }
    at += at < end;
    *text = (Str){at, (size_t)(end - at)};
    return (Str){string, size};
}

static void add_location(Worker *worker, void *context, Str location)
{
    Paths *locations = context;
    if (locations->count == 0 || !str_is(location, locations->at[locations->count - 1]))
        LIST_PUSH(worker, *locations,
                  str_format(worker, "%.*s", (int)location.size, location.at).at);
}

static void find_text_locations(Worker *worker, Str text, Paths *locations)
{
    for (const char *key; (key = find(text, "\"location\""));) {
        ScratchMark mark = scratch_mark(worker);
        text = (Str){key, (size_t)(text.at + text.size - key)};
        take_quoted(worker, &text);
        Str location = take_quoted(worker, &text);
        add_location(worker, locations,
                     str_is(location, "value") ? take_quoted(worker, &text) : location);
        scratch_reset(worker, mark);
    }
}

static Str whole_file(Worker *worker, Peek *peek, Str head, size_t size)
{
    if (head.size < HEAD_SIZE)
        return head;
    const char *at = mmap(NULL, size, PROT_READ, MAP_PRIVATE, peek->descriptor, 0);
    if (at == MAP_FAILED)
        fail_system(worker, peek->path);
    peek->mapping = (Str){at, size};
    return peek->mapping;
}

static Content content_of(Worker *worker, Peek *peek, size_t size)
{
    char buffer[HEAD_SIZE];
    ssize_t got = pread(peek->descriptor, buffer, sizeof buffer, 0);
    if (got < 0)
        fail_system(worker, peek->path);
    Str head = {buffer, (size_t)got};
    if (is_text(head)) {
        if (!is_text_model(peek->path, head))
            return find(head, "{\n\t\"") == head.at ? CONTENT_OWN_JSON : CONTENT_TEXT;
        if (peek->locations)
            find_text_locations(worker, whole_file(worker, peek, head, size), peek->locations);
        return CONTENT_MODEL;
    }
    if (onnx_skim(worker, whole_file(worker, peek, head, size),
                  peek->locations ? add_location : NULL, peek->locations))
        return CONTENT_MODEL;
    return find(head, "\246format\247regraft") ? CONTENT_MODEL : CONTENT_BINARY;
}

static void look(Worker *worker, void *context)
{
    Peek *peek = context;
    struct stat status;
    if (stat(peek->path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return;
    peek->descriptor = open(peek->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (peek->descriptor >= 0 && fstat(peek->descriptor, &status) == 0)
        peek->content = content_of(worker, peek, (size_t)status.st_size);
    else if (errno == EACCES || errno == EPERM)
        peek->content = CONTENT_UNREADABLE;
    else if (errno != ENOENT)
        fail_system(worker, peek->path);
}

/* A folder may hold any number of files, so each is released at once and not with the job. */
Content peek(Worker *worker, const char *path, Paths *locations)
{
    Peek peek = {path, locations, -1};
    bool looked = job_try(worker, look, &peek);
    if (peek.mapping.at)
        munmap((void *)peek.mapping.at, peek.mapping.size);
    if (peek.descriptor >= 0)
        close(peek.descriptor);
    if (!looked)
        fail_again(worker, &worker->error);
    return peek.content;
}
