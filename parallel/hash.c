#include "parallel/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

Hash hash_bytes(const void *bytes, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return (Hash){hash.low64, hash.high64};
}

uint64_t hash_bytes64(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}

Hash hash_join(Hash first, Hash second)
{
    Hash both[2] = {first, second};
    XXH128_hash_t hash = XXH3_128bits(both, sizeof both);
    return (Hash){hash.low64, hash.high64};
}

Hash hash_join_number(Hash first, uint64_t number)
{
    return hash_join(first, (Hash){number, 0});
}
