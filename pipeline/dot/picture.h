/* What a picture of a model shows: boxes and arrows, before any is written. Constants are left out.
 */
#ifndef REGRAFT_PIPELINE_DOT_PICTURE_H
#define REGRAFT_PIPELINE_DOT_PICTURE_H

#include "optimizer/graph/graph.h"
#include "regraft/print.h"

typedef struct Box {
    Value value;       /* a call or a parameter */
    const Str *output; /* set instead for an output of the model */
    bool shown;
    bool cut; /* it has a neighbour that is not shown */
} Box;

typedef struct Arrow {
    uint32_t from, to;
    const Type *type;
} Arrow;

typedef struct Picture {
    const Graph *graph;
    LIST(Box) boxes;
    LIST(Arrow) arrows;
    Value *callers;  /* for each scope that is an expanded group: its call. Else NO_VALUE */
    uint32_t centre; /* the box whose neighbourhood is shown, or NO_VALUE */
    uint32_t hidden;
} Picture;

Picture picture_new(Worker *worker, const Model *model, const regraft_dot_options *options);

/* The nodes of a function, Constant aside. */
uint32_t function_size(const Graph *graph, const Call *call);

#endif
