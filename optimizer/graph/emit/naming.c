#include "optimizer/graph/emit/naming.h"

#include "optimizer/graph/state.h"
#include "parallel/regions.h"
#include "parallel/table.h"

typedef struct Granting {
    const Wish *wishes;
    Table *table;
    bool *refused;
} Granting;

typedef struct Key {
    const Wish *wishes;
    const Wish *wish;
} Key;

/* An entry is a claim above the index of its wish, so that the least entry is the best claim. */
static Entry entry_of(const Wish *wishes, uint32_t index)
{
    return (Entry)wishes[index].claim << 32 | index;
}

static bool same_name(const void *context, Entry entry)
{
    const Key *key = context;
    const Wish *other = &key->wishes[(uint32_t)entry];
    return other->space == key->wish->space && str_equal(other->name, key->wish->name);
}

static uint64_t hash_of(const Wish *wish)
{
    return hash_bytes64(wish->name.at, wish->name.size, wish->space);
}

static void make_claims(Worker *worker, void *context, Region region)
{
    const Granting *granting = context;
    uint64_t *hashes = SCRATCH(worker, uint64_t, region.end - region.begin);
    for (size_t index = region.begin; index < region.end; index++) {
        const Wish *wish = &granting->wishes[index];
        if (index + FETCH_AHEAD < region.end)
            __builtin_prefetch(wish[FETCH_AHEAD].name.at);
        if (wish->claim == CLAIM_FRESH)
            granting->refused[index] = true;
        else if (wish->claim != CLAIM_NONE)
            hashes[index - region.begin] = hash_of(wish);
    }
    for (uint32_t index = (uint32_t)region.begin; index < region.end; index++) {
        const Wish *wish = &granting->wishes[index];
        if (index + FETCH_AHEAD < region.end)
            table_prefetch(granting->table, hashes[index - region.begin + FETCH_AHEAD]);
        if (wish->claim == CLAIM_NONE || wish->claim == CLAIM_FRESH)
            continue;
        Entry entry = entry_of(granting->wishes, index);
        Entry met = table_add_least(worker, granting->table, hashes[index - region.begin],
                                    same_name, &(Key){granting->wishes, wish}, entry);
        if (met)
            granting->refused[(uint32_t)(met > entry ? met : entry)] = true;
    }
}

/* The stem, an underscore and the number. */
static Str numbered(Worker *worker, Str stem, uint32_t number)
{
    char room[NUMBER_TEXT_SIZE];
    Str digits = str_of_number(room, number);
    size_t size = stem.size + 1 + digits.size;
    char *text = NEW(worker, char, size);
    memcpy(text, stem.at, stem.size);
    text[stem.size] = '_';
    memcpy(text + stem.size + 1, digits.at, digits.size);
    return (Str){text, size};
}

void grant_names(Worker *worker, Wish *wishes, uint32_t count)
{
    Granting granting = {wishes, table_new(worker, count), BLOCK(worker, bool, count)};
    for_each_region(worker, count, TABLE_REGION, make_claims, &granting);

    /* No number is used twice, so the new names differ from each other without the table. */
    uint32_t number = 0;
    for (uint32_t index = 0; index < count; index++) {
        if (!granting.refused[index])
            continue;
        Wish *wish = &wishes[index];
        Str stem = wish->name;
        do
            wish->name = numbered(worker, stem, ++number);
        while (table_find(granting.table, hash_of(wish), same_name, &(Key){wishes, wish}));
    }
    table_free(granting.table);
    block_free(granting.refused);
}
