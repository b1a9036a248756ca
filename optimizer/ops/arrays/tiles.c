/* Matrix transposition.
 *
 * A tile is a square of 16-byte vectors, which every 64-bit processor has; wider ones gain nothing,
 * since memory is the limit. A block is a square of cache lines. It passes through a buffer, so
 * each line is visited once on either side even if a pitch maps all rows to one cache set. */
#include "optimizer/ops/arrays/tiles.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "parallel/memory.h"

/* Each element size gets its own copy of the code, in which all loops have constant bounds. */
#define SPECIALIZED static inline __attribute__((always_inline))

#ifdef __clang__
#define UNROLLED _Pragma("unroll")
#define SHUFFLE __builtin_shufflevector
#else
#define UNROLLED _Pragma("GCC unroll 16")
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (Vector){__VA_ARGS__})
#endif

enum { VECTOR = 16, ROWS_AHEAD = 32 };

typedef uint8_t Vector __attribute__((vector_size(VECTOR)));

/* Byte `i` of the interleaving of two vectors' elements, as an index into both, side by side. */
#define SOURCE(size, from, i)                                                                      \
    ((i) / (size) % 2 * VECTOR + (from) + (i) / (size) / 2 * (size) + (i) % (size))
#define SOURCES(size, from, i)                                                                     \
    SOURCE(size, from, i), SOURCE(size, from, (i) + 1), SOURCE(size, from, (i) + 2),               \
        SOURCE(size, from, (i) + 3)
#define INTERLEAVE(size, from, a, b)                                                               \
    SHUFFLE(a, b, SOURCES(size, from, 0), SOURCES(size, from, 4), SOURCES(size, from, 8),          \
            SOURCES(size, from, 12))

/* Alternates the elements of `a` and `b`, from their low halves or their high ones. */
SPECIALIZED Vector interleave(size_t size, Vector a, Vector b, bool high)
{
    switch (size) {
    case 1:
        return high ? INTERLEAVE(1, 8, a, b) : INTERLEAVE(1, 0, a, b);
    case 2:
        return high ? INTERLEAVE(2, 8, a, b) : INTERLEAVE(2, 0, a, b);
    case 4:
        return high ? INTERLEAVE(4, 8, a, b) : INTERLEAVE(4, 0, a, b);
    default:
        return high ? INTERLEAVE(8, 8, a, b) : INTERLEAVE(8, 0, a, b);
    }
}

/* Shuffling the rows like a deck of cards, once for each bit of an index, transposes them. */
SPECIALIZED void transpose_tile(size_t size, char *to, ptrdiff_t to_pitch, const char *from,
                                ptrdiff_t from_pitch)
{
    const int side = VECTOR / (int)size;
    Vector rows[VECTOR];
    UNROLLED
    for (int row = 0; row < side; row++)
        memcpy(&rows[row], from + row * from_pitch, VECTOR);
    UNROLLED
    for (int bit = 0; bit < __builtin_ctz((unsigned)side); bit++) {
        Vector next[VECTOR];
        UNROLLED
        for (int row = 0; row < side; row++)
            next[row] = interleave(size, rows[row / 2], rows[(row + side) / 2], row % 2);
        UNROLLED
        for (int row = 0; row < side; row++)
            rows[row] = next[row];
    }
    UNROLLED
    for (int row = 0; row < side; row++)
        memcpy(to + row * to_pitch, &rows[row], VECTOR);
}

SPECIALIZED void transpose_tiles(size_t size, ptrdiff_t rows, ptrdiff_t columns, char *to,
                                 ptrdiff_t to_pitch, const char *from, ptrdiff_t from_pitch)
{
    const ptrdiff_t step = (ptrdiff_t)size;
    const ptrdiff_t side = VECTOR / step;
    const ptrdiff_t tiled_rows = rows - rows % side;
    const ptrdiff_t tiled_columns = columns - columns % side;
    for (ptrdiff_t row = 0; row < tiled_rows; row += side)
        for (ptrdiff_t column = 0; column < tiled_columns; column += side)
            transpose_tile(size, to + column * to_pitch + row * step, to_pitch,
                           from + row * from_pitch + column * step, from_pitch);
    for (ptrdiff_t row = tiled_columns < columns ? 0 : tiled_rows; row < rows; row++)
        for (ptrdiff_t column = row < tiled_rows ? tiled_columns : 0; column < columns; column++)
            memcpy(to + column * to_pitch + row * step, from + row * from_pitch + column * step,
                   size);
}

SPECIALIZED void transpose_block(size_t size, char *to, ptrdiff_t to_pitch, const char *from,
                                 ptrdiff_t from_pitch)
{
    const ptrdiff_t side = CACHE_LINE / (ptrdiff_t)size;
    _Alignas(CACHE_LINE) char buffer[CACHE_LINE * CACHE_LINE];
    transpose_tiles(size, side, side, buffer, CACHE_LINE, from, from_pitch);
    for (ptrdiff_t row = 0; row < side; row++) {
        memcpy(to + row * to_pitch, buffer + row * CACHE_LINE, CACHE_LINE);
        /* The processor does not foresee strides of a page or more. */
        size_t ahead = (size_t)((row + ROWS_AHEAD) * from_pitch);
        __builtin_prefetch(address_at(from, ahead + CACHE_LINE - 1), 0, 2);
    }
}

SPECIALIZED void transpose_blocks(size_t size, ptrdiff_t rows, ptrdiff_t columns, char *to,
                                  ptrdiff_t to_pitch, const char *from, ptrdiff_t from_pitch)
{
    const ptrdiff_t step = (ptrdiff_t)size;
    const ptrdiff_t side = CACHE_LINE / step;
    for (ptrdiff_t row = 0; row < rows; row += side) {
        for (ptrdiff_t column = 0; column < columns; column += side) {
            char *block_to = to + column * to_pitch + row * step;
            const char *block_from = from + row * from_pitch + column * step;
            ptrdiff_t height = rows - row < side ? rows - row : side;
            ptrdiff_t width = columns - column < side ? columns - column : side;
            if (height == side && width == side)
                transpose_block(size, block_to, to_pitch, block_from, from_pitch);
            else
                transpose_tiles(size, height, width, block_to, to_pitch, block_from, from_pitch);
        }
    }
}

void tiles_transpose(size_t size, ptrdiff_t rows, ptrdiff_t columns, char *to, ptrdiff_t to_pitch,
                     const char *from, ptrdiff_t from_pitch)
{
    if (size == 1)
        transpose_blocks(1, rows, columns, to, to_pitch, from, from_pitch);
    else if (size == 2)
        transpose_blocks(2, rows, columns, to, to_pitch, from, from_pitch);
    else if (size == 4)
        transpose_blocks(4, rows, columns, to, to_pitch, from, from_pitch);
    else
        transpose_blocks(8, rows, columns, to, to_pitch, from, from_pitch);
}
