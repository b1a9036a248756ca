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

/* XXH3 is faster where the compiler knows the length. */
__attribute__((flatten)) Hash hash_few(const Hash *parts, size_t count)
{
    XXH128_hash_t hash = count == 2   ? XXH3_128bits(parts, 2 * sizeof *parts)
                         : count == 3 ? XXH3_128bits(parts, 3 * sizeof *parts)
                                      : XXH3_128bits(parts, count * sizeof *parts);
    return (Hash){hash.low64, hash.high64};
}

Hash hash_join(Hash first, Hash second)
{
    return hash_few((Hash[]){first, second}, 2);
}

Hash hash_join_number(Hash first, uint64_t number)
{
    return hash_join(first, (Hash){number, 0});
}
