/* Transposing a matrix in tiles. */
#ifndef REGRAFT_OPS_ARRAYS_TILES_H
#define REGRAFT_OPS_ARRAYS_TILES_H

#include <stddef.h>

/* Writes element [row][column] of `from` to [column][row] of `to`. Elements take 1, 2, 4 or 8 bytes
 * (`size`), and a pitch is the bytes from one row to the next. Nothing need be aligned. */
void tiles_transpose(size_t size, ptrdiff_t rows, ptrdiff_t columns, char *to, ptrdiff_t to_pitch,
                     const char *from, ptrdiff_t from_pitch);

#endif
