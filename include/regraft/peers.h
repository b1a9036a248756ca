/* For programs that take the arguments of onnxsim and onnxslim. */
#ifndef REGRAFT_PEERS_H
#define REGRAFT_PEERS_H

#include "optimize.h"

/* An option of those tools. A flag and a keyword of one name are one option, spelled with dashes.
 */
typedef struct regraft_peer_option {
    const char *name;
    enum { REGRAFT_PEER_FLAG, REGRAFT_PEER_ONE, REGRAFT_PEER_MANY, REGRAFT_PEER_ANY } values;
    const char *means;   /* Regraft's own option; NULL if it asks for what Regraft does anyway */
    const char *implies; /* the value, if none is given */
    const char *refusal; /* set if it cannot be honoured: why, or what to use */
    bool needs_model;
} regraft_peer_option;

/* All of them. A zeroed one ends the list. */
REGRAFT_API const regraft_peer_option *regraft_peer_options(void);

/* Told of an option of Regraft's own, by its name on the command line. `value` may be NULL. */
typedef void (*regraft_take_option)(void *user, const char *name, const char *value);

/* Translates one use of an option. `model` may be NULL unless the option needs it. */
REGRAFT_API regraft_status regraft_peer_translate(const regraft_peer_option *option,
                                                  regraft_strings values,
                                                  const regraft_model *model,
                                                  regraft_take_option take, void *user,
                                                  regraft_error *error);

#endif
