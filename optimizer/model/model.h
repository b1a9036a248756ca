/* A model as plain data, in file order, with nothing lost and nothing checked but its encoding.
 *
 * Records are immutable once read, and may be shared: nodes whose attributes are encoded alike
 * point to one array. Strings and bytes point into the mapped file. A zeroed record is a valid
 * empty one, so code that builds records sets only the fields that it knows. */
#ifndef REGRAFT_MODEL_MODEL_H
#define REGRAFT_MODEL_MODEL_H

#include "optimizer/model/tensor.h"

typedef struct GraphRecord GraphRecord;
typedef struct TypeRecord TypeRecord;

typedef struct Property {
    Str key, value;
    Str unknown; /* as in Extras */
} Property;

/* What few records have, kept aside so that the rest stay small. */
typedef struct Extras {
    Str doc;
    const Property *metadata;
    uint32_t metadata_count;
    uint32_t omitted; /* bit n: the file left out ONNX's field n, which is otherwise written */
    Str unknown;      /* fields that have no place here, in protobuf's encoding */
} Extras;

/* The varints that a large tensor was decoded from. A writer copies them if it is unchanged. */
typedef struct Packed {
    Tensor bytes, decoded;
} Packed;

typedef struct TensorRecord {
    Str name;
    Tensor tensor;
    bool typed;    /* ONNX held it in float_data or its like, not in raw_data */
    bool external; /* ONNX held it in a file of its own */
    bool embedded; /* the file that it was read from held it inline */
    bool located;  /* ONNX spelled out the default data_location */

    /* Never read the bytes as values, nor trust their size: they are a segment, or of an unknown
     * dtype. If it is also `typed`, numbers stay as the typed fields in protobuf's encoding. */
    bool opaque;
    const Packed *packed; /* may be NULL */
    const Extras *extras;
} TensorRecord;

typedef struct SparseRecord {
    TensorRecord values, indices; /* it goes by the name of `values` */
    Ints dims;
    const Extras *extras;
} SparseRecord;

typedef struct DimRecord {
    bool has_value;
    int64_t value;
    Str name;
    Str denotation;
    const Extras *extras;
} DimRecord;

typedef enum TypeRecordKind {
    DECLARED_NOTHING,
    DECLARED_TENSOR,
    DECLARED_SPARSE,
    DECLARED_SEQUENCE,
    DECLARED_OPTIONAL,
    DECLARED_MAP
} TypeRecordKind;

struct TypeRecord {
    TypeRecordKind kind;
    Dtype dtype; /* of a tensor's elements or a map's keys */
    bool has_shape;
    uint32_t rank;
    const DimRecord *dims;
    const TypeRecord *element; /* of a sequence, an optional or a map's values */
    Str denotation;
    const Extras *extras;
    const Extras *kind_extras, *shape_extras; /* of the messages that ONNX nests in a type */
};

typedef struct ValueRecord {
    Str name;
    const TypeRecord *type; /* NULL if none is declared */
    const Extras *extras;
} ValueRecord;

/* ONNX's codes. */
typedef enum AttributeKind {
    ATTRIBUTE_UNDEFINED,
    ATTRIBUTE_FLOAT,
    ATTRIBUTE_INT,
    ATTRIBUTE_STRING,
    ATTRIBUTE_TENSOR,
    ATTRIBUTE_GRAPH,
    ATTRIBUTE_FLOATS,
    ATTRIBUTE_INTS,
    ATTRIBUTE_STRINGS,
    ATTRIBUTE_TENSORS,
    ATTRIBUTE_GRAPHS,
    ATTRIBUTE_SPARSE,
    ATTRIBUTE_SPARSES,
    ATTRIBUTE_TYPE,
    ATTRIBUTE_TYPES
} AttributeKind;

/* A single value is a list of one. A float, int or string always has its one item, zero if the
 * file omits it, unless the attribute is a reference, which has no items. */
typedef struct Attribute {
    Str name;
    AttributeKind kind;
    uint32_t count;
    union {
        const float *floats;
        const int64_t *ints;
        const Str *strings;
        const TensorRecord *tensors;
        const GraphRecord *graphs;
        const SparseRecord *sparses;
        const TypeRecord *types;
        const void *items; /* whichever of these the kind calls for */
    };
    Str reference; /* in a function: the caller's attribute that gives the value */
    const Extras *extras;
} Attribute;

static inline bool attribute_holds_graphs(const Attribute *attribute)
{
    return attribute->kind == ATTRIBUTE_GRAPH || attribute->kind == ATTRIBUTE_GRAPHS;
}

/* What a node does, apart from where it stands. Layers repeat, so a reader shares one of these
 * among the nodes that spell it alike, and later stages cache their work by its address. */
typedef struct OpRecord {
    Str type, domain, overload;
    const Attribute *attributes;
    uint32_t attribute_count;
} OpRecord;

typedef struct NodeRecord {
    Str name;
    const OpRecord *op;
    const Str *values; /* the inputs' names, then the outputs'; an empty one is an omitted one */
    uint32_t input_count, output_count;
    const Extras *extras;
} NodeRecord;

static inline const Str *node_outputs(const NodeRecord *node)
{
    return node->values + node->input_count;
}

struct GraphRecord {
    Str name;
    const NodeRecord *nodes;
    const TensorRecord *tensors;
    const SparseRecord *sparses;
    const ValueRecord *inputs, *outputs, *value_infos;
    uint32_t node_count, tensor_count, sparse_count, input_count, output_count, value_info_count;
    const Extras *extras;
};

/* The kind of each item: ATTRIBUTE_INT for both ATTRIBUTE_INT and ATTRIBUTE_INTS. */
static inline AttributeKind attribute_item_kind(AttributeKind kind)
{
    if (kind >= ATTRIBUTE_FLOATS && kind <= ATTRIBUTE_GRAPHS)
        return kind - ATTRIBUTE_FLOATS + ATTRIBUTE_FLOAT;
    return kind == ATTRIBUTE_SPARSES || kind == ATTRIBUTE_TYPES ? kind - 1 : kind;
}

static inline size_t attribute_item_size(AttributeKind kind)
{
    static const size_t sizes[] = {
        [ATTRIBUTE_FLOAT] = sizeof(float),       [ATTRIBUTE_INT] = sizeof(int64_t),
        [ATTRIBUTE_STRING] = sizeof(Str),        [ATTRIBUTE_TENSOR] = sizeof(TensorRecord),
        [ATTRIBUTE_GRAPH] = sizeof(GraphRecord), [ATTRIBUTE_SPARSE] = sizeof(SparseRecord),
        [ATTRIBUTE_TYPE] = sizeof(TypeRecord)};
    return sizes[attribute_item_kind(kind)];
}

typedef struct Opset {
    Str domain;
    int64_t version;
    const Extras *extras;
} Opset;

typedef struct Opsets {
    const Opset *at;
    uint32_t count;
} Opsets;

typedef struct FunctionRecord {
    Str domain, overload;
    GraphRecord body; /* with the function's name and extras; no tensors, an untyped interface */
    Opsets opsets;
    const Str *attribute_names; /* attributes without a default */
    const Attribute *defaults;
    uint32_t attribute_name_count, default_count;
} FunctionRecord;

/* A file on disk, under whatever name. */
typedef struct SourceFile {
    uint64_t device, inode, size;
    const struct SourceFile *next;
} SourceFile;

typedef struct Model {
    int64_t ir_version;
    Opsets opsets;
    GraphRecord graph;
    const FunctionRecord *functions;
    uint32_t function_count;
    Str producer_name, producer_version, domain;
    bool has_model_version;
    int64_t model_version;
    bool external_data; /* the input kept weights in files of their own */

    /* What it was read from, so that saving it destroys no weights that the input still needs. */
    const SourceFile *source, *weight_sources;
    const Str *spans; /* weights in the caller's memory, which tensors may point to */
    size_t span_count;
    uint64_t stored_bytes; /* of the encoding that it was read from, and of those weights files */

    /* Values that the parts which pass through unread (quantization annotations, training info,
     * sharding specs) refer to by name. They keep their names, and are never taken as constants. */
    const Str *pinned;
    uint32_t pinned_count;
    bool has_training; /* among those parts are nodes */
    const Extras *extras;
} Model;

static inline bool domain_is_standard(Str domain)
{
    return domain.size == 0 || str_is(domain, "ai.onnx");
}

static inline bool domain_equal(Str a, Str b)
{
    return str_equal(a, b) || (domain_is_standard(a) && domain_is_standard(b));
}

/* The version at which `domain` is imported, or 0. Of several imports, the highest counts. */
static inline int64_t opsets_version(Opsets opsets, Str domain)
{
    int64_t version = 0;
    for (uint32_t index = 0; index < opsets.count; index++)
        if (opsets.at[index].version > version && domain_equal(opsets.at[index].domain, domain))
            version = opsets.at[index].version;
    return version;
}

#endif
