/* Symbolic dims as text. A runtime takes dims of one name to be equal, so different expressions
 * must read differently: whatever is not a plain name goes in parentheses. Terms and factors are
 * written in alphabetical order. */
#include <ctype.h>
#include <stdlib.h>

#include "optimizer/model/dims/terms.h"

static Str sum_text(Worker *worker, Dim dim);

static Str joined(Worker *worker, Str first, const char *between, Str second, const char *after)
{
    Str parts[] = {first, str_of(between), second, str_of(after)};
    char *text = SCRATCH(worker, char, first.size + parts[1].size + second.size + parts[3].size);
    size_t size = 0;
    for (const Str *part = parts; part < parts + COUNT_OF(parts); part++) {
        if (part->size)
            memcpy(text + size, part->at, part->size);
        size += part->size;
    }
    return (Str){text, size};
}

static int compare_texts(const void *a, const void *b)
{
    return str_compare(*(const Str *)a, *(const Str *)b);
}

static Str operand_text(Worker *worker, Str text)
{
    for (size_t at = 0; at < text.size; at++)
        if (strchr(" +-*/(),", text.at[at]))
            return joined(worker, STR(""), "(", text, ")");
    return text;
}

/* Within an expression, a name must not read like a number or another expression. */
static Str name_text(Worker *worker, Str name)
{
    return isdigit((unsigned char)name.at[0]) ? joined(worker, STR(""), "(", name, ")")
                                              : operand_text(worker, name);
}

static Str atom_text(Worker *worker, const Atom *atom)
{
    static const char *const openings[] = {[ATOM_QUOTIENT] = "floor(",
                                           [ATOM_MIN] = "min(",
                                           [ATOM_MAX] = "max(",
                                           [ATOM_BROADCAST] = "broadcast("};
    if (atom->kind == ATOM_NAMED)
        return name_text(worker, atom->name);
    Str sides[] = {sum_text(worker, atom->left), sum_text(worker, atom->right)};
    if (atom->kind != ATOM_QUOTIENT && !dim_is_number(atom->right))
        qsort(sides, COUNT_OF(sides), sizeof *sides, compare_texts);
    Str operands = atom->kind == ATOM_QUOTIENT ? joined(worker, operand_text(worker, sides[0]), "/",
                                                        operand_text(worker, sides[1]), "")
                                               : joined(worker, sides[0], ", ", sides[1], "");
    return joined(worker, STR(""), openings[atom->kind], operands, ")");
}

static Str number_text(Worker *worker, uint64_t number)
{
    return str_of_number(SCRATCH(worker, char, NUMBER_TEXT_SIZE), number);
}

/* With its sign, as in " + 4*heads". */
static Str term_text(Worker *worker, Term term)
{
    Str factors[MAX_FACTORS];
    for (uint32_t at = 0; at < term.degree; at++)
        factors[at] = atom_text(worker, term.factors[at]);
    qsort(factors, term.degree, sizeof *factors, compare_texts);
    uint64_t size = term.coefficient < 0 ? -(uint64_t)term.coefficient : (uint64_t)term.coefficient;
    Str text = size == 1 && term.degree ? STR("") : number_text(worker, size);
    for (uint32_t at = 0; at < term.degree; at++)
        text = joined(worker, text, text.size ? "*" : "", factors[at], "");
    return joined(worker, STR(""), term.coefficient < 0 ? " - " : " + ", text, "");
}

static Str sum_text(Worker *worker, Dim dim)
{
    if (dim_is(dim, 0))
        return STR("0");
    Str terms[MAX_TERMS + 1] = {{0}};
    for (uint32_t index = 0; index < dim_term_count(dim); index++)
        terms[index] = term_text(worker, dim_term(dim, index));
    qsort(terms, dim.terms ? dim.terms->count : 0, sizeof *terms, compare_texts);
    size_t sign = strlen(" + ");
    Str text = joined(worker, STR(""), terms[0].at[1] == '-' ? "-" : "",
                      (Str){terms[0].at + sign, terms[0].size - sign}, "");
    for (uint32_t index = 1; index < dim_term_count(dim); index++)
        text = joined(worker, text, "", terms[index], "");
    return text;
}

bool dim_has_text(Dim dim)
{
    return dim_is_known(dim) && dim_minted_depth(dim) < 0 &&
           !(dim.terms && dim.terms->summary.has_or);
}

Str dim_text(Worker *worker, Dim dim)
{
    if (!dim_has_text(dim))
        return (Str){0};
    if (dim_is_name(dim))
        return dim_atom(dim)->name;
    ScratchMark mark = scratch_mark(worker);
    Str text = str_copy(worker, sum_text(worker, dim));
    scratch_reset(worker, mark);
    return text;
}
