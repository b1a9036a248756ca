/* Composites and target regions. */
#ifndef REGRAFT_PARTITION_H
#define REGRAFT_PARTITION_H

#include "base.h"

#endif
