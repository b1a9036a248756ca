#include "io/text/syntax.h"

#include <strings.h>

#include "io/onnx/write.h"

enum { OPAQUE_DOMAIN = 1, OPAQUE_NAME = 2, LONGEST_HEAD = 11 };

const char *type_kind_word(TypeRecordKind kind)
{
    static const char *const words[] = {[DECLARED_SPARSE] = "sparse_tensor",
                                        [DECLARED_SEQUENCE] = "seq",
                                        [DECLARED_OPTIONAL] = "optional",
                                        [DECLARED_MAP] = "map"};
    return words[kind];
}

bool is_type_word(Str word)
{
    if (dtype_named(word) != DTYPE_UNKNOWN)
        return true;
    for (TypeRecordKind kind = DECLARED_SPARSE; kind <= DECLARED_MAP; kind++)
        if (str_is(word, type_kind_word(kind)))
            return true;
    return str_is(word, "undefined") || str_is(word, "opaque");
}

bool is_float_word(Str word)
{
    if (word.size == 3)
        return !strncasecmp(word.at, "nan", 3) || !strncasecmp(word.at, "inf", 3);
    return word.size == 8 && !strncasecmp(word.at, "infinity", 8);
}

static char *store_field(char *into, uint32_t number, Str bytes)
{
    *into = (char)TAG(number, WIRE_BYTES);
    return mempcpy(varint_store(into + 1, bytes.size), bytes.at, bytes.size);
}

Str opaque_type_encode(Worker *worker, OpaqueType type)
{
    size_t room = type.domain.size + type.name.size + 3 * LONGEST_HEAD;
    char *inner = NEW(worker, char, 2 * room);
    char *end = type.domain.size > 0 ? store_field(inner, OPAQUE_DOMAIN, type.domain) : inner;
    end = type.name.size > 0 ? store_field(end, OPAQUE_NAME, type.name) : end;
    char *outer = inner + room;
    end = store_field(outer, TYPE_OPAQUE, (Str){inner, (size_t)(end - inner)});
    return (Str){outer, (size_t)(end - outer)};
}

/* The field that `bytes` start with, if it has this number and a length of one byte. */
static Str take_short_field(Str *bytes, uint32_t number)
{
    const unsigned char *head = (const unsigned char *)bytes->at;
    if (bytes->size < 2 || head[0] != TAG(number, WIRE_BYTES) || head[1] >= 0x80 ||
        head[1] > bytes->size - 2)
        return (Str){0};
    *bytes = (Str){bytes->at + 2 + head[1], bytes->size - 2 - head[1]};
    return (Str){(const char *)head + 2, head[1]};
}

bool opaque_type_decode(Str fields, OpaqueType *type)
{
    Str inner = take_short_field(&fields, TYPE_OPAQUE);
    type->domain = take_short_field(&inner, OPAQUE_DOMAIN);
    type->name = take_short_field(&inner, OPAQUE_NAME);
    return inner.at && inner.size == 0 && fields.size == 0;
}

const AttributeSyntax *attribute_syntax(AttributeKind kind)
{
    static const AttributeSyntax syntax[] = {
        {"undefined", ATTRIBUTE_UNDEFINED, ATTRIBUTE_UNDEFINED, 0},
        {"float", ATTRIBUTE_FLOAT, ATTRIBUTE_FLOATS, sizeof(float)},
        {"int", ATTRIBUTE_INT, ATTRIBUTE_INTS, sizeof(int64_t)},
        {"string", ATTRIBUTE_STRING, ATTRIBUTE_STRINGS, sizeof(Str)},
        {"tensor", ATTRIBUTE_TENSOR, ATTRIBUTE_TENSORS, sizeof(TensorRecord)},
        {"graph", ATTRIBUTE_GRAPH, ATTRIBUTE_GRAPHS, sizeof(GraphRecord)},
        {"floats", ATTRIBUTE_FLOAT, ATTRIBUTE_FLOATS, sizeof(float)},
        {"ints", ATTRIBUTE_INT, ATTRIBUTE_INTS, sizeof(int64_t)},
        {"strings", ATTRIBUTE_STRING, ATTRIBUTE_STRINGS, sizeof(Str)},
        {"tensors", ATTRIBUTE_TENSOR, ATTRIBUTE_TENSORS, sizeof(TensorRecord)},
        {"graphs", ATTRIBUTE_GRAPH, ATTRIBUTE_GRAPHS, sizeof(GraphRecord)},
        {"sparse_tensor", ATTRIBUTE_SPARSE, ATTRIBUTE_SPARSES, sizeof(SparseRecord)},
        {"sparse_tensors", ATTRIBUTE_SPARSE, ATTRIBUTE_SPARSES, sizeof(SparseRecord)},
        {"type_proto", ATTRIBUTE_TYPE, ATTRIBUTE_TYPES, sizeof(TypeRecord)},
        {"type_protos", ATTRIBUTE_TYPE, ATTRIBUTE_TYPES, sizeof(TypeRecord)},
    };
    return &syntax[kind < COUNT_OF(syntax) ? kind : ATTRIBUTE_UNDEFINED];
}

Entries tensor_entries(const Tensor *tensor)
{
    const DtypeFacts *facts = dtype_facts(tensor->dtype);
    switch (tensor->dtype) {
    case DTYPE_STRING:
        return (Entries){DTYPE_STRING, 0, tensor->size / sizeof(Str)};
    case DTYPE_FLOAT:
    case DTYPE_COMPLEX64:
        return (Entries){DTYPE_FLOAT, 32, tensor->size / sizeof(float)};
    case DTYPE_DOUBLE:
    case DTYPE_COMPLEX128:
        return (Entries){DTYPE_DOUBLE, 64, tensor->size / sizeof(double)};
    case DTYPE_INT4:
    case DTYPE_UINT4:
    case DTYPE_FLOAT4E2M1:
    case DTYPE_INT2:
    case DTYPE_UINT2:
        return (Entries){DTYPE_UINT8, 8, tensor->size};
    default:
        return (Entries){facts->class_ == CLASS_SIGNED ? DTYPE_INT64 : DTYPE_UINT64, facts->bits,
                         tensor_count(tensor)};
    }
}
