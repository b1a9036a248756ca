#include "optimizer/model/walk.h"

void walk_bodies(const OpRecord *op, GraphVisitor visit, void *context)
{
    for (uint32_t at = 0; at < op->attribute_count; at++) {
        const Attribute *attribute = &op->attributes[at];
        for (uint32_t body = 0; attribute_holds_graphs(attribute) && body < attribute->count;
             body++)
            walk_graphs(&attribute->graphs[body], visit, context);
    }
}

void walk_graphs(const GraphRecord *graph, GraphVisitor visit, void *context)
{
    visit(context, graph);
    for (uint32_t index = 0; index < graph->node_count; index++)
        walk_bodies(graph->nodes[index].op, visit, context);
}
