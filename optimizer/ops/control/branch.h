/* Branch(condition, a..., b...) gives the a or the b. It is how a rule asks for an If, which it
 * cannot build since that has bodies. Each becomes one before the model is written. */
#ifndef REGRAFT_OPS_CONTROL_BRANCH_H
#define REGRAFT_OPS_CONTROL_BRANCH_H

#define BRANCH_DOMAIN "regraft.internal"
#define BRANCH_OP "Branch"

#endif
