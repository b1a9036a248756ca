/* Composites and target regions. */
#ifndef REGRAFT_PARTITION_H
#define REGRAFT_PARTITION_H

#include "model.h"

#define REGRAFT_PARTITION_OPTIONS_VERSION 1

/* Start from REGRAFT_PARTITION_OPTIONS_INIT: zero is every field's default. */
typedef struct regraft_partition_options {
    uint32_t version;
    uint32_t min_nodes;         /* a region of fewer nodes stays on the host */
    const regraft_rules *rules; /* its composites and targets; may be NULL with `fuse` */
    bool fuse;                  /* also outline fusion groups, by op class */
    bool no_merge;              /* one region for each supported node or composite */
    bool lift_constants;        /* regions take their constants as parameters */
    bool duplicate;             /* a composite may copy nodes that are also read outside it */
} regraft_partition_options;

#define REGRAFT_PARTITION_OPTIONS_INIT                                                             \
    {                                                                                              \
        .version = REGRAFT_PARTITION_OPTIONS_VERSION                                               \
    }

typedef struct regraft_target_summary {
    const char *name;
    uint64_t regions, nodes;
    uint64_t largest;         /* nodes in one region */
    uint64_t inputs, outputs; /* tensors that enter and leave its regions, constants aside */
} regraft_target_summary;

typedef struct regraft_composite_summary {
    const char *name;
    uint64_t calls, functions;
} regraft_composite_summary;

/* Host nodes of one op that lie on a way from one region to another. */
typedef struct regraft_splitter {
    const char *op;
    uint64_t nodes;
} regraft_splitter;

/* Nodes are counted in the main graph and its bodies, without Constant nodes. */
typedef struct regraft_partition_report {
    uint64_t nodes, host_nodes;
    uint64_t crossing_tensors; /* computed in one region, or on the host, and read in another */
    uint64_t fusion_groups;
    const regraft_target_summary *targets; /* in the order of the rules */
    size_t target_count;
    const regraft_composite_summary *composites;
    size_t composite_count;
    const regraft_splitter *splitters; /* the most nodes first */
    size_t splitter_count;
} regraft_partition_report;

/* Outlines composites and regions as functions; on failure the model is unchanged. `report` may be
 * NULL. It lives as long as the model. */
REGRAFT_API regraft_status regraft_partition(const regraft_partition_report **report,
                                             regraft_model *model,
                                             const regraft_partition_options *options,
                                             const regraft_runtime *runtime, regraft_error *error);

/* Writes each top-level region of a partitioned model, and each stretch of the host's work between
 * them, as an ONNX file in `folder`, and then manifest.json. Creates the folder if need be. */
REGRAFT_API regraft_status regraft_model_split(const regraft_model *model, const char *folder,
                                               regraft_weights weights,
                                               const regraft_runtime *runtime,
                                               regraft_error *error);

#endif
