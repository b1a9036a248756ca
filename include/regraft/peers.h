/* For programs that take the arguments of onnxsim and onnxslim. */
#ifndef REGRAFT_PEERS_H
#define REGRAFT_PEERS_H

#include "base.h"

/* The rules and topics, separated by spaces, that do what a pass of those tools does: "" if Regraft
 * never does it. NULL if the pass is unknown, or is one that Regraft cannot leave out. */
REGRAFT_API const char *regraft_skips_for_pass(const char *pass);

#endif
