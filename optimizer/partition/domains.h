/* The domains of the functions that partitioning makes. */
#ifndef REGRAFT_PARTITION_DOMAINS_H
#define REGRAFT_PARTITION_DOMAINS_H

#include "optimizer/model/str.h"

#define COMPOSITE_DOMAIN "regraft.composite"
#define FUSED_DOMAIN "regraft.fused"
#define TARGET_DOMAIN "regraft.target." /* and the target's name */

/* The target whose groups have this domain; empty if it is no such domain. */
static inline Str target_of_domain(Str domain)
{
    Str prefix = STR(TARGET_DOMAIN);
    if (domain.size <= prefix.size || memcmp(domain.at, prefix.at, prefix.size) != 0)
        return (Str){0};
    return (Str){domain.at + prefix.size, domain.size - prefix.size};
}

/* A composite's further bodies are called NAME__1 and so on. */
static inline Str composite_of_function(Str name)
{
    size_t size = name.size;
    while (size > 0 && name.at[size - 1] >= '0' && name.at[size - 1] <= '9')
        size--;
    bool numbered = size > 2 && size < name.size && memcmp(name.at + size - 2, "__", 2) == 0;
    return numbered ? (Str){name.at, size - 2} : name;
}

#endif
