#include "optimizer/model/dims/names.h"

#include "parallel/hash.h"

typedef struct DimName {
    Str text;
    const ValueRecord *input; /* the last one whose shape has it */
    bool repeats;
} DimName;

static bool has_text(const void *text, Entry entry)
{
    return str_equal(*(const Str *)text, ((const DimName *)entry_pointer(entry))->text);
}

static DimName *find(const Table *names, Str text)
{
    Entry entry = table_find(names, hash_bytes64(text.at, text.size, 0), has_text, &text);
    return (DimName *)entry_pointer(entry);
}

void dim_names_add(Worker *worker, Table *names, Str name)
{
    if (!find(names, name))
        table_add(worker, names, hash_bytes64(name.at, name.size, 0), has_text, &name,
                  (Entry)lasting_copy(worker, &(DimName){name}, 1, sizeof(DimName)));
}

Table *dim_names_new(Worker *worker, const GraphRecord *graph)
{
    Table *names = table_new(worker, graph->input_count);
    for (uint32_t index = 0; index < graph->input_count; index++) {
        const ValueRecord *input = &graph->inputs[index];
        for (uint32_t axis = 0; input->type && axis < input->type->rank; axis++) {
            Str text = input->type->dims[axis].name;
            if (text.size == 0)
                continue;
            dim_names_add(worker, names, text);
            DimName *name = find(names, text);
            name->repeats |= name->input == input;
            name->input = input;
        }
    }
    return names;
}

bool dim_names_have(const Table *names, Str name)
{
    return find(names, name);
}

bool dim_name_is_placeholder(const Table *names, Str name)
{
    static const char *const usual[] = {"", "?", "*", "-1", "None", "unk", "unknown", "dynamic"};
    for (size_t index = 0; index < COUNT_OF(usual); index++)
        if (str_is(name, usual[index]))
            return true;
    const DimName *found = names ? find(names, name) : NULL;
    return found && found->repeats;
}
