/* The field numbers of onnx.proto, and protobuf's wire types. */
#ifndef REGRAFT_IO_ONNX_SCHEMA_H
#define REGRAFT_IO_ONNX_SCHEMA_H

#include "optimizer/model/model.h"

typedef enum WireType {
    WIRE_VARINT,
    WIRE_FIXED64,
    WIRE_BYTES,
    WIRE_GROUP,
    WIRE_GROUP_END,
    WIRE_FIXED32
} WireType;

#define TAG(number, wire_type) ((uint32_t)(number) << 3 | (wire_type))

/* No message has a field 0, so it stands for a field that a message lacks. */
enum { NO_FIELD = 0, FIELD_LIMIT = 27 };

static inline bool is_omitted(const Extras *extras, uint32_t field)
{
    return extras && extras->omitted >> field & 1;
}

enum {
    MODEL_IR_VERSION = 1,
    MODEL_PRODUCER_NAME = 2,
    MODEL_PRODUCER_VERSION = 3,
    MODEL_DOMAIN = 4,
    MODEL_VERSION = 5,
    MODEL_DOC = 6,
    MODEL_GRAPH = 7,
    MODEL_OPSET = 8,
    MODEL_METADATA = 14,
    MODEL_TRAINING = 20,
    MODEL_FUNCTION = 25
};

enum {
    GRAPH_NODE = 1,
    GRAPH_NAME = 2,
    GRAPH_TENSOR = 5,
    GRAPH_DOC = 10,
    GRAPH_INPUT = 11,
    GRAPH_OUTPUT = 12,
    GRAPH_VALUE_INFO = 13,
    GRAPH_ANNOTATION = 14,
    GRAPH_SPARSE = 15,
    GRAPH_METADATA = 16
};

enum {
    FUNCTION_NAME = 1,
    FUNCTION_INPUT = 4,
    FUNCTION_OUTPUT = 5,
    FUNCTION_ATTRIBUTE_NAME = 6,
    FUNCTION_NODE = 7,
    FUNCTION_DOC = 8,
    FUNCTION_OPSET = 9,
    FUNCTION_DOMAIN = 10,
    FUNCTION_DEFAULT = 11,
    FUNCTION_VALUE_INFO = 12,
    FUNCTION_OVERLOAD = 13,
    FUNCTION_METADATA = 14
};

enum {
    NODE_INPUT = 1,
    NODE_OUTPUT = 2,
    NODE_NAME = 3,
    NODE_OP_TYPE = 4,
    NODE_ATTRIBUTE = 5,
    NODE_DOC = 6,
    NODE_DOMAIN = 7,
    NODE_OVERLOAD = 8,
    NODE_METADATA = 9,
    NODE_DEVICES = 10
};

enum {
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_STRING_VALUE = 4,
    ATTRIBUTE_TENSOR_VALUE = 5,
    ATTRIBUTE_GRAPH_VALUE = 6,
    ATTRIBUTE_STRINGS_VALUE = 9,
    ATTRIBUTE_TENSORS_VALUE = 10,
    ATTRIBUTE_GRAPHS_VALUE = 11,
    ATTRIBUTE_DOC = 13,
    ATTRIBUTE_KIND = 20,
    ATTRIBUTE_REFERENCE = 21,
    ATTRIBUTE_SPARSE_VALUE = 22,
    ATTRIBUTE_SPARSES_VALUE = 23
};

/* The field that holds the value of an attribute of this kind. */
static inline uint32_t attribute_value_field(AttributeKind kind)
{
    static const uint8_t fields[] = {NO_FIELD, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 22, 23, 14, 15};
    return fields[kind];
}

enum {
    TENSOR_DIMS = 1,
    TENSOR_DTYPE = 2,
    TENSOR_SEGMENT = 3,
    TENSOR_FLOATS = 4,
    TENSOR_INT32S = 5,
    TENSOR_STRINGS = 6,
    TENSOR_INT64S = 7,
    TENSOR_NAME = 8,
    TENSOR_RAW = 9,
    TENSOR_DOUBLES = 10,
    TENSOR_UINT64S = 11,
    TENSOR_DOC = 12,
    TENSOR_EXTERNAL = 13,
    TENSOR_LOCATION = 14,
    TENSOR_METADATA = 16
};

enum { LOCATION_DEFAULT, LOCATION_EXTERNAL };

/* How a repeated number is encoded, and how wide it is in memory. */
typedef struct NumberField {
    uint32_t number;
    WireType wire_type;
    size_t width;
    bool is_signed;
} NumberField;

/* The typed field for a known dtype other than string. Types below a byte go a byte at a time. */
static inline NumberField typed_field(Dtype dtype)
{
    size_t width = dtype_size(dtype) ? dtype_size(dtype) : 1;
    switch (dtype) {
    case DTYPE_FLOAT:
    case DTYPE_COMPLEX64:
        return (NumberField){TENSOR_FLOATS, WIRE_FIXED32, sizeof(float)};
    case DTYPE_DOUBLE:
    case DTYPE_COMPLEX128:
        return (NumberField){TENSOR_DOUBLES, WIRE_FIXED64, sizeof(double)};
    case DTYPE_INT64:
        return (NumberField){TENSOR_INT64S, WIRE_VARINT, width};
    case DTYPE_UINT32:
    case DTYPE_UINT64:
        return (NumberField){TENSOR_UINT64S, WIRE_VARINT, width};
    default:
        return (NumberField){TENSOR_INT32S, WIRE_VARINT, width,
                             dtype_facts(dtype)->class_ == CLASS_SIGNED};
    }
}

/* A number as the wire has it, from its `width` bytes in memory. */
static inline uint64_t number_widened(const void *bytes, NumberField field)
{
    uint64_t bits = 0;
    memcpy(&bits, bytes, field.width);
    uint64_t sign = field.is_signed ? (uint64_t)1 << (field.width * 8 - 1) : 0;
    return (bits ^ sign) - sign;
}

enum { SPARSE_VALUES = 1, SPARSE_INDICES = 2, SPARSE_DIMS = 3 };
enum { VALUE_NAME = 1, VALUE_TYPE = 2, VALUE_DOC = 3, VALUE_METADATA = 4 };
enum { DIM_FIELD_VALUE = 1, DIM_FIELD_NAME = 2, DIM_FIELD_DENOTATION = 3, SHAPE_DIM = 1 };
enum { TYPE_DENOTATION = 6, TYPE_OPAQUE = 7 };

/* A kind of type: its field in TypeProto, and the fields of that field's message. */
typedef struct TypeFields {
    uint8_t kind, dtype, shape, element;
} TypeFields;

static inline TypeFields type_fields(TypeRecordKind kind)
{
    static const TypeFields fields[] = {
        [DECLARED_NOTHING] = {NO_FIELD},
        [DECLARED_TENSOR] = {1, .dtype = 1, .shape = 2},
        [DECLARED_SPARSE] = {8, .dtype = 1, .shape = 2},
        [DECLARED_SEQUENCE] = {4, .element = 1},
        [DECLARED_OPTIONAL] = {9, .element = 1},
        [DECLARED_MAP] = {5, .dtype = 1, .element = 2},
    };
    return fields[kind];
}

enum { OPSET_DOMAIN = 1, OPSET_VERSION = 2 };
enum { PROPERTY_KEY = 1, PROPERTY_VALUE = 2 };
enum { ANNOTATION_TENSOR = 1, ANNOTATION_PARAMETER = 2 };
enum { DEVICES_SHARDING = 2, SHARDING_TENSOR = 1 };
enum {
    TRAINING_START = 1,
    TRAINING_STEP = 2,
    TRAINING_START_BINDING = 3,
    TRAINING_STEP_BINDING = 4
};

/* Starts the location of a tensor that lies in the caller's memory; see `regraft_span`. */
#define SPAN_PREFIX "#span:"

#endif
