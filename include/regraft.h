/* Regraft: a parallel optimizer for model graphs. docs/c-api.md is the guide. */
#ifndef REGRAFT_H
#define REGRAFT_H

#include "regraft/base.h"
#include "regraft/compare.h"
#include "regraft/files.h"
#include "regraft/info.h"
#include "regraft/model.h"
#include "regraft/optimize.h"
#include "regraft/partition.h"
#include "regraft/peers.h"
#include "regraft/print.h"
#include "regraft/rules.h"
#include "regraft/text.h"

#endif
