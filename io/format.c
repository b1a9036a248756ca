#include "io/format.h"

#include <strings.h>

#include "io/disk/file.h"

static const struct {
    const char *extension;
    regraft_format format;
} extensions[] = {
    {".onnx", REGRAFT_FORMAT_ONNX},
    {".pb", REGRAFT_FORMAT_ONNX},
    {".msgpack", REGRAFT_FORMAT_MSGPACK},
    {".onnxtxt", REGRAFT_FORMAT_TEXT},
};

bool regraft_format_of_path(regraft_format *format, const char *path)
{
    const char *extension = strrchr(path_name(path), '.');
    for (size_t index = 0; extension && index < COUNT_OF(extensions); index++) {
        if (strcasecmp(extension, extensions[index].extension) == 0) {
            *format = extensions[index].format;
            return true;
        }
    }
    return false;
}

regraft_format format_of_path(Worker *worker, const char *path)
{
    regraft_format format;
    if (!regraft_format_of_path(&format, path))
        fail(worker, REGRAFT_ERROR_ARGUMENT,
             "the extension names no format; use .onnx, .pb, .msgpack or .onnxtxt");
    return format;
}

void format_check(Worker *worker, regraft_format format)
{
    if ((unsigned)format > REGRAFT_FORMAT_TEXT)
        fail(worker, REGRAFT_ERROR_ARGUMENT, "there is no format %d", (int)format);
}
