/* The op table: one row holds every fact about an op. Nothing above this folder names an op, apart
 * from the rules that are about it.
 *
 * A row describes its op in the newest form. Where an older opset spells an operand as an
 * attribute, linking turns the attribute into a constant operand and emitting turns it back, so
 * inference, evaluation and rules see one form. What each opset allows is in schemas.c.
 *
 * Beside the table and its calls are arrays/ (loops over plain memory), infer/ (types, and the
 * evaluation that small values need) and fold/ (large constants). The rows lie in elementwise/,
 * shape/, nn/, media/ and control/. */
#ifndef REGRAFT_OPS_OP_H
#define REGRAFT_OPS_OP_H

#include "optimizer/model/type.h"

/* Ops of a later opset may have changed their meaning, so they pass through unread. */
enum { NEWEST_OPSET = 29 };

typedef struct Call Call;

typedef enum OpFlag {
    OP_COMMUTATIVE = 1 << 0, /* when it has two operands */
    OP_RANDOM = 1 << 1,      /* may give other values on each run: never merged or folded */
    OP_QUANTIZES = 1 << 2,   /* quantizes or dequantizes: never folded by default */
    OP_BROADCASTS = 1 << 3,  /* elementwise, over operands that broadcast against each other */
    OP_UNARY = 1 << 4,       /* elementwise in its first operand; any others are scalars */
    OP_RESHAPES = 1 << 5,    /* its result has the bytes of its first operand */
    OP_MOVES = 1 << 6,       /* each element of its result is an element of an operand */
    OP_REDUCES = 1 << 7,     /* combines elements along axes */
    OP_CONTRACTS = 1 << 8,   /* a convolution or a matrix product */

    /* Evaluation cannot refuse once inference has given a static type, provided that the result and
     * every operand that is not small are of CLASS_FLOAT or, under OP_MOVES, of whole bytes. Such a
     * fold can wait until the model is written. */
    OP_NEVER_REFUSES = 1 << 9,
    OP_PER_CHANNEL = 1 << 10, /* with one output: elementwise, with parameters for each channel */

    /* IEEE 754 fixes each bit of its result, as it does under OP_MOVES and OP_RESHAPES. */
    OP_EXACT = 1 << 11,
    OP_TIMELESS = 1 << 12,       /* can mean nothing else in an opset past NEWEST_OPSET */
    OP_READS_IN_ORDER = 1 << 13, /* evaluation takes the first operand through an ElementReader */
    OP_COUNTS_OUTPUTS = 1 << 14, /* omitted outputs count too: they say that it is in training */
    OP_COPIES = 1 << 15,         /* its result is its operand, of whatever kind */

    /* The last bit of a float operand can make a float result jump, or decide a size or an index.
     */
    OP_JUMPS = 1 << 20,
    OP_RESAMPLES = 1 << 21, /* the same for all operands but the first */
} OpFlag;

typedef struct AttributeSpec {
    const char *name; /* NULL ends a list */
    AttributeKind kind;
    bool has_default; /* in one of the next three, by kind */
    int64_t integer;
    float real;
    const char *text;
    uint8_t since, until; /* these opsets have it, `until` excluded; 0 sets no bound */

    /* If not 0: from opset `until` on, it is the operand at this position. Ints become int64 of
     * rank 1, and so does an int. A float becomes a scalar of the first operand's dtype. */
    uint8_t operand;
} AttributeSpec;

/* The kind and the default of an attribute, as in {"axis", INT_OR(-1)}. */
#define INT_OR(value) ATTRIBUTE_INT, true, .integer = (value)
#define FLOAT_OR(value) ATTRIBUTE_FLOAT, true, .real = (value)
#define STRING_OR(value) ATTRIBUTE_STRING, true, .text = (value)

#define ATTRIBUTES(...) ((const AttributeSpec[]){__VA_ARGS__, {0}})

static inline bool attribute_exists(const AttributeSpec *spec, int64_t opset)
{
    return opset >= spec->since && (spec->until == 0 || opset < spec->until);
}

/* One call of `Op.infer`. It must stand any operands, however malformed the model: what makes no
 * sense is left unknown. Scratch memory is reset afterwards. */
typedef struct Inference {
    Worker *worker;
    const Call *call;

    /* NULL for an omitted operand. The first `least_operands` are there. After `input_count` of
     * them come the types of the call's bodies, a tuple each, in the order of its attributes. */
    const Type *const *inputs;
    uint32_t input_count;
    const Type **outputs; /* `call->output_count` of them, which start as &type_unknown */
} Inference;

/* One call of `Op.evaluate`; see infer/evaluate.h. */
typedef struct Evaluation Evaluation;

/* One call of `Op.compute_batch`; see fold/batch.h. */
typedef struct Batch Batch;

/* See fold/boxes.h. */
typedef struct BoxMethods BoxMethods;

enum { ANY_COUNT = 255 };

/* Sets of operands, a bit each. */
enum { FIRST_OPERAND = 1, SECOND_OPERAND = 2, THIRD_OPERAND = 4, EVERY_OPERAND = UINT16_MAX };

/* Scaling all operands of either set by one factor scales the first result by it. An empty set
 * promises nothing. */
typedef struct Linearity {
    uint16_t sets[2];
    bool positive; /* only by a positive factor */
    bool divides;  /* the second set scales the result by the inverse */
} Linearity;

/* The axes of its first operand along which an op combines or moves elements. It treats the places
 * on all other axes alike and apart. */
typedef enum Along {
    ALONG_UNKNOWN,
    ALONG_NO_AXIS,   /* implied by OP_UNARY and OP_BROADCASTS */
    ALONG_ONE_AXIS,  /* the attribute `axis` */
    ALONG_FROM_AXIS, /* that one and all after it */
    ALONG_LAST_AXIS, /* as long as the other operand is a matrix */
    ALONG_REDUCED,   /* implied by OP_REDUCES */
} Along;

/* How large an op's float results are beside its operands, for choosing what fits into 16 bits. */
typedef enum Magnitude {
    MAGNITUDE_LARGEST, /* about that of the largest operand; under OP_CONTRACTS, of their product */
    MAGNITUDE_SUM,
    MAGNITUDE_PRODUCT,
    MAGNITUDE_QUOTIENT,  /* the last operand divides the first, or else 1 */
    MAGNITUDE_POWER,     /* the exponent is the second operand, or else 1/2 */
    MAGNITUDE_AT_LEAST,  /* each operand is a lower bound */
    MAGNITUDE_AT_MOST,   /* each operand is an upper bound */
    MAGNITUDE_BETWEEN,   /* the second is a lower bound, and the third an upper one */
    MAGNITUDE_CAST,      /* that of the first operand, which may be an integer */
    MAGNITUDE_COUNTED,   /* it counts, as positions do */
    MAGNITUDE_BITS,      /* none: it reads bits, not numbers */
    MAGNITUDE_TOTAL,     /* it grows with the number of elements */
    MAGNITUDE_SCATTERED, /* a total if the attribute `reduction` combines elements */
    MAGNITUDE_EXPONENTIAL,
    MAGNITUDE_LENGTH,      /* the root of a total of powers */
    MAGNITUDE_AVERAGE,     /* that of the largest operand, by way of a total */
    MAGNITUDE_BOUNDED,     /* small, whatever the operand */
    MAGNITUDE_SOFTMAX,     /* bounded, and masks are added to its operand */
    MAGNITUDE_LOG_SOFTMAX, /* an average, and masks are added to its operand */
    MAGNITUDE_NORMALIZED,  /* that of the later operands, by way of a total of the first's powers */
    MAGNITUDE_MIXED,       /* a layer of several products; operands past the third only steer it */
} Magnitude;

/* The operands that a loop carries: each becomes an output, from the first on. */
typedef struct Carried {
    uint32_t first, count;
} Carried;

typedef struct Op {
    const char *name;
    const char *domain;                    /* NULL for the standard one */
    uint8_t since;                         /* the first opset whose meaning this row covers */
    uint8_t least_operands, most_operands; /* in the newest form; may be ANY_COUNT */
    uint8_t most_outputs;                  /* 0 stands for 1; may be ANY_COUNT */
    unsigned flags;
    const AttributeSpec *attributes;
    void (*infer)(const Inference *inference);
    bool (*evaluate)(Evaluation *evaluation); /* false leaves the node in place */

    /* The type of a body's parameter, from the owner's operand at the same position (NULL if it
     * has none) and the declared type (which may be NULL). */
    const Type *(*infer_parameter)(Worker *worker, const Call *owner, uint32_t position,
                                   uint32_t parameter_count, const Type *operand,
                                   const TypeRecord *declared);
    Linearity linear;       /* read it with `call_linearity` */
    Along along;            /* read it with `call_along` */
    uint8_t one_axis_since; /* before this opset, ALONG_ONE_AXIS was ALONG_FROM_AXIS */
    Magnitude magnitude;
    uint16_t delicate;    /* operands that need a float's digits or range: angles, coordinates */
    const char *typed_by; /* the attribute, a dtype or a tensor, that gives its result's dtype */
    const void *detail;   /* for functions that several rows share */

    /* The body whose results are the call's, if the type of its first operand settles that; or -1.
     */
    int32_t (*chosen_body)(const Call *call, const Type *first);

    Carried (*carried)(const Call *call, uint32_t input_count); /* for a loop */

    /* For an elementwise op: computes a run of its result. False refuses. */
    bool (*compute_batch)(const Batch *batch);

    const BoxMethods *boxes; /* for any other op that can compute a part of its result alone */

    /* Whether the shapes of its operands prove that it fails; see infer/failure.h. */
    bool (*fails)(const Inference *inference);

    /* If its results, which are static, are runs of the first operand that follow each other: the
     * element at which they start. Else -1. */
    int64_t (*run_start)(const Inference *inference);

    /* Whether evaluation is sure not to refuse these operands, judging by dtypes and dims. Such a
     * fold can wait, as under OP_NEVER_REFUSES. */
    bool (*is_sure)(const Call *call, const Tensor *const *inputs);
} Op;

/* One file's rows. */
typedef struct OpFamily {
    const Op *ops;
    size_t count;
} OpFamily;

/* Every family, and then NULL. */
extern const OpFamily *const op_families[];

bool op_is(const Op *op, Str domain, Str name);

/* NULL if the table has no such op. */
const Op *op_find(Str domain, Str name);

/* The op's attribute `name` as `opset` has it, or NULL. One that has become an operand is found at
 * any opset. */
const AttributeSpec *op_attribute(const Op *op, Str name, int64_t opset);

/* If not 0: the opset spells operands from this position on as attributes. */
uint32_t op_first_implied(const Op *op, int64_t opset);

#endif
