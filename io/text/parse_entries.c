/* Reads the values of a tensor. Its memory is bounded by the text that spells it. */
#include "io/text/parser.h"

static uint64_t scan_entry(Scanner *scanner, Dtype dtype, Entries entries)
{
    if (dtype_is_float(entries.dtype))
        return scan_real(scanner, entries.bits == 64);
    if (dtype_is_integer(dtype) || dtype == DTYPE_BOOL)
        return scan_integer(scanner, entries.bits, entries.dtype == DTYPE_INT64);
    if (at_real(scanner))
        fail_at(scanner, scanner->at, REGRAFT_ERROR_FORMAT,
                "expected an integer: ONNX text spells %s values as bit patterns",
                dtype_facts(dtype)->name);
    return scan_integer(scanner, entries.bits, peek(scanner) == '-');
}

static void store_entry(unsigned char *data, size_t index, unsigned width, uint64_t bits)
{
    size_t first = index * width;
    bits <<= first % 8;
    for (size_t at = first / 8; at * 8 < first + width; at++, bits >>= 8)
        data[at] |= (unsigned char)bits;
}

void parse_entries(Scanner *scanner, Tensor *tensor)
{
    const char *start = scanner->at;
    Entries entries = tensor_entries(tensor);
    expect(scanner, '{');
    if (entries.count > (size_t)(scanner->end - start) / 2)
        fail_at(scanner, start, REGRAFT_ERROR_FORMAT,
                "the shape calls for %zu values, which the rest of the text is too short to hold",
                entries.count);
    void *data = NEW(scanner->worker, char, tensor->size);
    tensor->data = data;
    size_t count = 0;
    for (; more_items(scanner, count, '}'); count++) {
        if (count == entries.count)
            fail_at(scanner, scanner->at, REGRAFT_ERROR_FORMAT,
                    "too many values: the shape calls for %zu", entries.count);
        if (entries.dtype == DTYPE_STRING)
            ((Str *)data)[count] = scan_string(scanner);
        else
            store_entry(data, count, entries.bits, scan_entry(scanner, tensor->dtype, entries));
    }
    if (count < entries.count)
        fail_at(scanner, start, REGRAFT_ERROR_FORMAT,
                "too few values: the shape calls for %zu, not %zu", entries.count, count);
}
