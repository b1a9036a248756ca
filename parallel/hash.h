/* XXH3 hashes. The 128-bit ones are stable: they depend on content alone. */
#ifndef REGRAFT_PARALLEL_HASH_H
#define REGRAFT_PARALLEL_HASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Hash {
    uint64_t low, high;
} Hash;

Hash hash_bytes(const void *bytes, size_t size);
uint64_t hash_bytes64(const void *bytes, size_t size, uint64_t seed);

/* The hash of `first` followed by something more. */
Hash hash_join(Hash first, Hash second);
Hash hash_join_number(Hash first, uint64_t number);

/* The hash of a short list. */
Hash hash_few(const Hash *parts, size_t count);

static inline bool hash_equal(Hash a, Hash b)
{
    return a.low == b.low && a.high == b.high;
}

/* A sum of hashes does not depend on their order. */
static inline Hash hash_sum(Hash a, Hash b)
{
    return (Hash){a.low + b.low, a.high + b.high};
}

static inline bool hash_less(Hash a, Hash b)
{
    return a.high != b.high ? a.high < b.high : a.low < b.low;
}

/* Stirs a word, such as a pointer, into a table's hash. */
static inline uint64_t hash_stir(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash ^ (hash >> 32);
}

#endif
