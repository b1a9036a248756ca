/* Helpers of cast.rules. */
#include "optimizer/pattern/data/helper.h"

static const DtypeFacts *facts_of(int64_t code)
{
    return dtype_facts(code < DTYPE_COUNT && code > 0 ? (Dtype)code : DTYPE_UNKNOWN);
}

/* The bits of a magnitude that a dtype holds exactly. */
static int precision(int64_t dtype)
{
    switch (dtype) {
    case DTYPE_BOOL:
        return 1;
    case DTYPE_BFLOAT16:
        return 8;
    case DTYPE_FLOAT16:
        return 11;
    case DTYPE_FLOAT:
        return 24;
    case DTYPE_DOUBLE:
        return 53;
    default:
        return facts_of(dtype)->bits - (facts_of(dtype)->class_ == CLASS_SIGNED);
    }
}

/* holds_all(wide, narrow): whether every value of one dtype is a value of the other. */
static Datum holds_all(Builder *builder, const Argument *arguments)
{
    (void)builder;
    const DtypeFacts *wide = facts_of(arguments[0].integer);
    const DtypeFacts *narrow = facts_of(arguments[1].integer);
    if (wide->class_ == CLASS_OTHER || narrow->class_ == CLASS_OTHER)
        return datum_bool(false);
    if (narrow->class_ == CLASS_FLOAT)
        return datum_bool(wide->class_ == CLASS_FLOAT && wide->bits > narrow->bits);
    bool loses_sign = narrow->class_ == CLASS_SIGNED && wide->class_ == CLASS_UNSIGNED;
    return datum_bool(!loses_sign &&
                      precision(arguments[0].integer) >= precision(arguments[1].integer));
}

/* is_plain(dtype): whether it is a bool, an integer of whole bytes or one of the usual floats. */
static Datum is_plain(Builder *builder, const Argument *arguments)
{
    (void)builder;
    return datum_bool(facts_of(arguments[0].integer)->class_ != CLASS_OTHER);
}

const Helper cast_helpers[] = {
    {"holds_all", holds_all, {AS_INT, AS_INT}},
    {"is_plain", is_plain, {AS_INT}},
    {0},
};
