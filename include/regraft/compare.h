/* Structural hashes and equality. */
#ifndef REGRAFT_COMPARE_H
#define REGRAFT_COMPARE_H

#include "base.h"

typedef enum regraft_compare_flags {
    REGRAFT_COMPARE_ORDERED = 1,     /* node order, operand order and duplicated nodes count */
    REGRAFT_COMPARE_IGNORE_NAMES = 2 /* the names of inputs and outputs do not count */
} regraft_compare_flags;

/* Writes 32 hexadecimal digits and a NUL. Equal models have equal hashes. */
REGRAFT_API regraft_status regraft_hash(char digest[33], const regraft_model *model,
                                        const regraft_runtime *runtime, regraft_error *error);

/* REGRAFT_OK if the models are equal; REGRAFT_DIFFERENT, with the path to the first difference as
 * the error's message, if they are not. */
REGRAFT_API REGRAFT_MUST_USE regraft_status regraft_equal(const regraft_model *a,
                                                          const regraft_model *b, unsigned flags,
                                                          const regraft_runtime *runtime,
                                                          regraft_error *error);

#endif
