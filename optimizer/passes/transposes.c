/* Shortening a run of Transposes and reshapes.
 *
 * The run's first operand is cut into pieces, each a factor of one of its dims. A reshape only
 * groups the pieces anew, cutting some further, and a Transpose reorders groups. So the whole run
 * is one order of pieces. Empty tensors need no care, since only their shape counts. */
#include "optimizer/ops/shape/reshape.h"
#include "optimizer/passes/building.h"

enum { LONGEST_RUN = 6, MOST_PIECES = 24 };

typedef struct Piece {
    Dim size;
    int32_t place; /* among all pieces, in the first operand */
} Piece;

typedef struct Pieces {
    int32_t count;
    Piece at[MOST_PIECES];
} Pieces;

static bool cut_piece(Pieces *pieces, int32_t index, Dim outer, Dim inner)
{
    if (pieces->count == MOST_PIECES || !dim_is_known(inner))
        return false;
    int32_t place = pieces->at[index].place;
    for (int32_t at = pieces->count++; at-- > 0;) {
        Piece piece = pieces->at[at];
        piece.place += piece.place > place;
        pieces->at[at + (at > index)] = piece;
    }
    pieces->at[index].size = outer;
    pieces->at[index + 1] = (Piece){inner, place + 1};
    return true;
}

/* Cuts pieces until each axis of `type` is a run of them, which ends before `ends[axis]`. */
static bool group_pieces(Worker *worker, Pieces *pieces, const Type *type, int32_t *ends)
{
    int32_t next = 0;
    for (int32_t axis = 0; axis < type->rank; axis++) {
        for (Dim rest = type->dims[axis]; !dim_is(rest, 1); next++) {
            if (next == pieces->count || dim_is(rest, 0))
                return false;
            Dim size = pieces->at[next].size;
            Dim after = dim_exact_div(worker, rest, size);
            if (!dim_is_known(after) &&
                !cut_piece(pieces, next, rest, dim_exact_div(worker, size, rest)))
                return false;
            rest = dim_is_known(after) ? after : dim_of(1);
        }
        ends[axis] = next;
    }
    return type->rank >= 0 && next == pieces->count;
}

static bool transpose_pieces(Worker *worker, Pieces *pieces, const Type *type, const int64_t *order)
{
    int32_t ends[MAX_RANK];
    if (!group_pieces(worker, pieces, type, ends))
        return false;
    Pieces moved = {0};
    for (const int64_t *axis = order; axis < order + type->rank; axis++)
        for (int32_t at = *axis ? ends[*axis - 1] : 0; at < ends[*axis]; at++)
            moved.at[moved.count++] = pieces->at[at];
    *pieces = moved;
    return true;
}

/* Joins each piece to the one before it, unless `starts` has its index. False if those two were no
 * neighbours in the first operand. */
static bool join_pieces(Worker *worker, const Pieces *pieces, Axes starts, Pieces *joined)
{
    joined->count = 0;
    for (int32_t at = 0; at < pieces->count; at++) {
        const Piece *piece = &pieces->at[at];
        if (at == 0 || axes_have(starts, at)) {
            joined->at[joined->count++] = *piece;
            continue;
        }
        if (piece->place != piece[-1].place + 1)
            return false;
        Dim *size = &joined->at[joined->count - 1].size;
        *size = dim_mul(worker, *size, piece->size);
    }
    return true;
}

/* Where the axes of `type` are, those of length 1 last, if the others are just these `sizes`. */
static bool axes_for_sizes(const Type *type, const Shape *sizes, int32_t *axes)
{
    int32_t found = 0, units = sizes->rank;
    for (int32_t axis = 0; axis < type->rank; axis++) {
        if (found < sizes->rank && dim_equal(type->dims[axis], sizes->dims[found]))
            axes[found++] = axis;
        else if (dim_is(type->dims[axis], 1) && units < type->rank)
            axes[units++] = axis;
        else
            return false;
    }
    return found == sizes->rank;
}

/* The root's value by one Transpose of these blocks. It gets axes of length 1 where that spares a
 * reshape. */
static Value build_blocks(Builder *builder, Value source, const Pieces *blocks, const Node *root)
{
    const Type *first = builder_type(builder, source);
    Shape before = {blocks->count}, after = {blocks->count};
    int32_t ranks[MAX_RANK]; /* of each block, in the first operand */
    for (int32_t at = 0; at < blocks->count; at++) {
        ranks[at] = 0;
        for (int32_t other = 0; other < blocks->count; other++)
            ranks[at] += blocks->at[other].place < blocks->at[at].place;
        before.dims[ranks[at]] = after.dims[at] = blocks->at[at].size;
    }
    int32_t from[MAX_RANK], to[MAX_RANK];
    bool keeps_first = axes_for_sizes(first, &before, from);
    bool keeps_last =
        axes_for_sizes(root->type, &after, to) && (!keeps_first || first->rank == root->type->rank);
    int32_t rank = keeps_first ? first->rank : keeps_last ? root->type->rank : blocks->count;
    for (int32_t at = 0; at < rank; at++) { /* an axis of length 1 stays in place if it may */
        from[at] = keeps_first ? from[at] : keeps_last ? to[at] : at;
        to[at] = keeps_last ? to[at] : from[at];
    }
    int64_t order[MAX_RANK];
    Shape shape = {rank};
    for (int32_t at = 0; at < rank; at++) {
        int32_t axis = from[at < blocks->count ? ranks[at] : at];
        order[to[at]] = axis;
        shape.dims[axis] = at < blocks->count ? after.dims[at] : dim_of(1);
    }
    Value moved = build_transposed(builder, build_with_dims(builder, source, &shape), order, rank);
    return build_reshaped(builder, moved, root->type, root);
}

/* The pieces that start an axis of `type`, which groups them as they are or else `by_place`. */
static Axes axis_starts(Worker *worker, const Pieces *pieces, const Type *type, bool by_place)
{
    Pieces sorted = *pieces;
    int32_t indexes[MOST_PIECES] = {0};
    for (int32_t at = 0; at < pieces->count; at++) {
        int32_t key = by_place ? pieces->at[at].place : at;
        sorted.at[key] = pieces->at[at];
        indexes[key] = at;
    }
    int32_t ends[MAX_RANK];
    if (!group_pieces(worker, &sorted, type, ends) || sorted.count != pieces->count)
        return 0;
    Axes starts = axes_of(indexes[0]);
    for (int32_t axis = 0; axis < type->rank; axis++)
        starts |= ends[axis] < pieces->count ? axes_of(indexes[ends[axis]]) : 0;
    return starts;
}

/* The type of a step of the run, as it is unless the run's first operand is empty. */
static const Type *settled_type(Worker *worker, const Type *type, const Type *first)
{
    ZeroCauses causes = {0};
    Cases empty = empty_cases(worker, &causes, first);
    Shape shape;
    shape_of_type(&shape, type);
    for (int32_t axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = dim_apart_from(worker, &causes, empty, shape.dims[axis]);
    return type_tensor(worker, type->dtype, shape.rank, shape.dims);
}

/* The order of pieces that the last `length` nodes make. `run` starts with the root. */
static bool pieces_of_run(Builder *builder, const Node *const *run, uint32_t length, Pieces *pieces)
{
    const Type *first = builder_type(builder, run[length - 1]->operands[0]);
    pieces->count = 0;
    if (first->rank < 0 || first->rank > MOST_PIECES)
        return false;
    for (int32_t axis = 0; axis < first->rank; axis++) {
        pieces->at[pieces->count] = (Piece){first->dims[axis], pieces->count};
        pieces->count += !dim_is(first->dims[axis], 1);
    }
    int64_t order[MAX_RANK];
    while (length-- > 0) {
        const Type *data = builder_type(builder, run[length]->operands[0]);
        if (transpose_order(builder, run[length], order) &&
            !transpose_pieces(builder->worker, pieces, settled_type(builder->worker, data, first),
                              order))
            return false;
    }
    Pieces finer = *pieces;
    int32_t ends[MAX_RANK];
    if (group_pieces(builder->worker, &finer, run[0]->type, ends))
        *pieces = finer;
    return true;
}

/* Whether a reshape that ends a run is worth moving before its Transpose, even if no node goes:
 * there it needs no computed target, or meets the reshapes of a Split's other parts. */
static bool is_better_early(const Builder *builder, const Node *const *run, uint32_t length)
{
    return node_is(run[0], "Reshape") &&
           (builder_node(builder, run[0]->operands[1])->kind != NODE_CONSTANT ||
            builder_node(builder, run[length - 1]->operands[0])->kind == NODE_OUTPUT);
}

/* The last `length` nodes by fewer, with no Transpose of more than `most_rank` axes. */
static Value build_shorter(Builder *builder, const Node *const *run, uint32_t length,
                           int32_t most_rank)
{
    Worker *worker = builder->worker;
    Value source = run[length - 1]->operands[0];
    Pieces pieces, blocks;
    if (!pieces_of_run(builder, run, length, &pieces))
        return REFUSED;
    Axes breaks = 0;
    for (int32_t at = 1; at < pieces.count; at++)
        breaks |= pieces.at[at].place != pieces.at[at - 1].place + 1 ? axes_of(at) : 0;
    if (!breaks)
        return build_reshaped(builder, source, run[0]->type, run[0]);
    /* The blocks may be the result's axes, the first operand's, or as few as can be. */
    const Axes choices[] = {axis_starts(worker, &pieces, run[0]->type, false),
                            axis_starts(worker, &pieces, builder_type(builder, source), true),
                            breaks};
    Value best = REFUSED;
    bool takes_tie = is_better_early(builder, run, length);
    for (const Axes *starts = choices; starts < choices + COUNT_OF(choices); starts++) {
        if (!join_pieces(worker, &pieces, *starts, &blocks) || blocks.count > most_rank)
            continue;
        uint32_t first = builder->count;
        Value built = build_blocks(builder, source, &blocks, run[0]);
        uint32_t nodes = drafted_nodes(builder, first);
        if (built != REFUSED &&
            nodes < length + (takes_tie && node_is(builder_node(builder, built), "Transpose"))) {
            length = nodes;
            takes_tie = false;
            best = built;
        } else {
            builder->count = first;
        }
    }
    return best;
}

static bool has_unit_axis(const Type *type)
{
    for (int32_t axis = 0; axis < type->rank; axis++)
        if (dim_is(type->dims[axis], 1))
            return true;
    return false;
}

/* (root): the run that ends there, by fewer nodes; or undefined. */
static Datum shorten_layout_run(Builder *builder, const Argument *arguments)
{
    const Node *run[LONGEST_RUN];
    uint32_t length = 0, transposes = 0;
    int32_t most_rank = 0;
    int64_t order[MAX_RANK];
    for (const Node *node = arguments[0].node; length < LONGEST_RUN && (!length || node->uses == 1);
         node = builder_node(builder, node->operands[0])) {
        bool is_transpose = transpose_order(builder, node, order);
        if (!is_transpose && !(is_local_call(builder, node) && call_has(node->call, OP_RESHAPES)))
            break;
        transposes += is_transpose;
        most_rank = node->type->rank > most_rank ? node->type->rank : most_rank;
        run[length++] = node;
    }
    if (transposes == 0 || arguments[0].type->rank < 0)
        return UNDEFINED;
    /* A Transpose and a reshape are one node only if axes of length 1 move. */
    uint32_t shortest =
        length > 1 && (has_unit_axis(run[1]->type) || is_better_early(builder, run, 2)) ? 2 : 3;
    for (; length >= shortest; length--) {
        Value built = build_shorter(builder, run, length, most_rank);
        if (built != REFUSED)
            return datum_value(built);
    }
    return UNDEFINED;
}

const Helper transposes_helpers[] = {{"shorten_layout_run", shorten_layout_run, {AS_VALUE}}, {0}};
