/* Reads the values of a tensor. Its memory is bounded by the text that spells it. */
#include "io/text/parser.h"
#include "parallel/regions.h"

enum { WORTH_THREADS = 1 << 14 /* entries */, STRETCH = 32 << 10 /* bytes */ };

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
    if (width == 32) {
        memcpy(data + first / 8, &bits, sizeof(uint32_t));
        return;
    }
    bits <<= first % 8;
    for (size_t at = first / 8; at * 8 < first + width; at++, bits >>= 8)
        data[at] |= (unsigned char)bits;
}

/* A long list, cut after commas into stretches that threads read on their own. */
typedef struct Stretches {
    Scanner scanner; /* from the first entry to the closing brace */
    const Tensor *tensor;
    size_t *firsts; /* each stretch's first entry, and then their number */
    atomic_bool irregular;
} Stretches;

static const char *stretch_start(const Stretches *stretches, size_t offset)
{
    const char *at = stretches->scanner.at + offset, *end = stretches->scanner.end;
    const char *comma = offset > 0 ? memchr(at, ',', (size_t)(end - at)) : at - 1;
    return comma ? comma + 1 : end;
}

static void count_stretch(Worker *worker, void *context, Region region)
{
    (void)worker;
    Stretches *stretches = context;
    const char *begin = stretch_start(stretches, region.begin);
    const char *end = stretch_start(stretches, region.end);
    size_t count = end == stretches->scanner.end && begin < end; /* the last has no comma */
    for (const char *at = begin; at < end; at++)
        count += *at == ',';
    if (memchr(begin, '#', (size_t)(end - begin)))
        stretches->irregular = true;
    stretches->firsts[region.index + 1] = count;
}

static void read_stretch(Worker *worker, void *context, Region region)
{
    const Stretches *stretches = context;
    const Tensor *tensor = stretches->tensor;
    Entries entries = tensor_entries(tensor);
    Scanner scanner = stretches->scanner;
    scanner.worker = worker;
    scanner.end++; /* the brace */
    scanner_move(&scanner, stretch_start(stretches, region.begin));
    size_t end = stretches->firsts[region.index + 1];
    for (size_t index = stretches->firsts[region.index]; index < end; index++) {
        store_entry((void *)tensor->data, index, entries.bits,
                    scan_entry(&scanner, tensor->dtype, entries));
        more_items(&scanner, 1, '}');
    }
}

/* False, with nothing read, unless the list is long and holds no more than its numbers and the
 * commas between them. */
static bool read_in_stretches(Scanner *scanner, const Tensor *tensor, Entries entries)
{
    if (entries.count < WORTH_THREADS || entries.dtype == DTYPE_STRING || entries.bits % 8 != 0 ||
        scanner->notes)
        return false;
    const char *close = memchr(scanner->at, '}', (size_t)(scanner->end - scanner->at));
    const char *last = close;
    while (last && last > scanner->at && (unsigned char)last[-1] <= ' ')
        last--;
    if (!close || last[-1] == ',')
        return false;
    Worker *worker = scanner->worker;
    size_t size = (size_t)(close - scanner->at), count = region_count(size, STRETCH);
    Stretches stretches = {*scanner, tensor, NEW(worker, size_t, count + 1), false};
    stretches.scanner.end = close;
    for_each_region(worker, size, STRETCH, count_stretch, &stretches);
    for (size_t index = 0; index < count; index++)
        stretches.firsts[index + 1] += stretches.firsts[index];
    if (stretches.irregular || stretches.firsts[count] != entries.count)
        return false;
    for_each_region(worker, size, STRETCH, read_stretch, &stretches);
    scanner_move(scanner, close + 1);
    return true;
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
    if (read_in_stretches(scanner, tensor, entries))
        return;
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
