/* The native format, one MessagePack document, both ways. docs/native-format.md specifies it. */
#ifndef REGRAFT_IO_MSGPACK_NATIVE_H
#define REGRAFT_IO_MSGPACK_NATIVE_H

#include "io/read/reader.h"
#include "io/write/stream.h"

enum { NATIVE_VERSION = 1 };

Model *native_read(Reader *reader);
Stream *native_encode(Worker *worker, const Model *model);

static inline const char *native_attribute_kind(AttributeKind kind)
{
    static const char *const names[] = {"undefined", "float",  "int",     "string",  "tensor",
                                        "graph",     "floats", "ints",    "strings", "tensors",
                                        "graphs",    "sparse", "sparses", "type",    "types"};
    return names[kind];
}

static inline const char *native_type_kind(TypeRecordKind kind)
{
    static const char *const names[] = {"none", "tensor", "sparse", "sequence", "optional", "map"};
    return names[kind];
}

#endif
