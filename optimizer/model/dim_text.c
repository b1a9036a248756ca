/* Symbolic dims as text. A runtime takes dims of one name to be equal, so different expressions
 * must read differently: whatever is not a plain name goes in parentheses. */
#include <inttypes.h>

#include "optimizer/model/terms.h"

static Str joined(Worker *worker, Str first, const char *between, Str second, const char *after)
{
    Str parts[] = {first, str_of(between), second, str_of(after)};
    char *text = NEW(worker, char, first.size + parts[1].size + second.size + parts[3].size + 1);
    size_t size = 0;
    for (const Str *part = parts; part < parts + COUNT_OF(parts); part++) {
        if (part->size)
            memcpy(text + size, part->at, part->size);
        size += part->size;
    }
    return (Str){text, size};
}

static Str operand_text(Worker *worker, Str text)
{
    for (size_t at = 0; at < text.size; at++)
        if (strchr(" +-*/(),", text.at[at]))
            return joined(worker, STR(""), "(", text, ")");
    return text;
}

static Str atom_text(Worker *worker, const Atom *atom)
{
    static const char *const openings[] = {[ATOM_QUOTIENT] = "floor(",
                                           [ATOM_MIN] = "min(",
                                           [ATOM_MAX] = "max(",
                                           [ATOM_BROADCAST] = "broadcast(",
                                           [ATOM_OR] = "or("};
    if (atom->kind == ATOM_NAMED)
        return operand_text(worker, atom->name);
    Str left = dim_text(worker, atom->left);
    Str right = dim_text(worker, atom->right);
    Str operands = atom->kind == ATOM_QUOTIENT ? joined(worker, operand_text(worker, left), "/",
                                                        operand_text(worker, right), "")
                                               : joined(worker, left, ", ", right, "");
    return joined(worker, STR(""), openings[atom->kind], operands, ")");
}

/* Without its sign. */
static Str term_text(Worker *worker, const Term *term)
{
    uint64_t size = (uint64_t)term->coefficient;
    size = term->coefficient < 0 ? -size : size;
    Str text = size == 1 && term->degree ? STR("") : str_format(worker, "%" PRIu64, size);
    for (uint32_t at = 0; at < term->degree; at++)
        text = joined(worker, text, text.size ? "*" : "", atom_text(worker, term->factors[at]), "");
    return text;
}

Str dim_text(Worker *worker, Dim dim)
{
    if (!dim_is_known(dim) || dim_minted_depth(dim) >= 0)
        return (Str){0};
    if (dim_is_number(dim))
        return str_format(worker, "%" PRId64, dim.number);
    if (dim_is_name(dim))
        return dim_atom(dim)->name;
    Str text = STR("");
    for (uint32_t index = 0; index < dim_term_count(dim); index++) {
        Term term = dim_term(dim, index);
        const char *plus = index ? " + " : "";
        const char *minus = index ? " - " : "-";
        text =
            joined(worker, text, term.coefficient < 0 ? minus : plus, term_text(worker, &term), "");
    }
    return text;
}
