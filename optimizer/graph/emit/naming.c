#include "optimizer/graph/emit/naming.h"

#include "optimizer/graph/state.h"
#include "parallel/regions.h"
#include "parallel/table.h"

typedef struct Granting {
    const NameRequest *requests;
    Table *table;
    bool *refused;
} Granting;

typedef struct Key {
    const NameRequest *requests;
    const NameRequest *request;
} Key;

/* An entry is a claim above the index of its request, so that the least entry is the best claim. */
static Entry entry_of(const NameRequest *requests, uint32_t index)
{
    return (Entry)requests[index].claim << 32 | index;
}

static bool same_name(const void *context, Entry entry)
{
    const Key *key = context;
    const NameRequest *other = &key->requests[(uint32_t)entry];
    return other->space == key->request->space && str_equal(other->name, key->request->name);
}

static uint64_t hash_of(const NameRequest *request)
{
    return hash_bytes64(request->name.at, request->name.size, request->space);
}

static void make_claims(Worker *worker, void *context, Region region)
{
    const Granting *granting = context;
    uint64_t *hashes = SCRATCH(worker, uint64_t, region.end - region.begin);
    for (size_t index = region.begin; index < region.end; index++) {
        const NameRequest *request = &granting->requests[index];
        if (index + FETCH_AHEAD < region.end)
            __builtin_prefetch(request[FETCH_AHEAD].name.at);
        if (request->claim == CLAIM_FRESH)
            granting->refused[index] = true;
        else if (request->claim != CLAIM_NONE)
            hashes[index - region.begin] = hash_of(request);
    }
    for (uint32_t index = (uint32_t)region.begin; index < region.end; index++) {
        const NameRequest *request = &granting->requests[index];
        if (index + FETCH_AHEAD < region.end)
            table_prefetch(granting->table, hashes[index - region.begin + FETCH_AHEAD]);
        if (request->claim == CLAIM_NONE || request->claim == CLAIM_FRESH)
            continue;
        Entry entry = entry_of(granting->requests, index);
        Entry met = table_add_least(worker, granting->table, hashes[index - region.begin],
                                    same_name, &(Key){granting->requests, request}, entry);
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

void grant_names(Worker *worker, NameRequest *requests, uint32_t count)
{
    Granting granting = {requests, table_new(worker, count), BLOCK(worker, bool, count)};
    for_each_region(worker, count, TABLE_REGION, make_claims, &granting);

    /* No number is used twice, so the new names differ from each other without the table. */
    uint32_t number = 0;
    for (uint32_t index = 0; index < count; index++) {
        if (!granting.refused[index])
            continue;
        NameRequest *request = &requests[index];
        Str stem = request->name;
        do
            request->name = numbered(worker, stem, ++number);
        while (table_find(granting.table, hash_of(request), same_name, &(Key){requests, request}));
    }
    table_free(granting.table);
    block_free(granting.refused);
}
