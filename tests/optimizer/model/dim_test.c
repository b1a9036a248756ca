#include <criterion/criterion.h>

#include "optimizer/model/dims/terms.h"

enum { SYMBOLS = 3, SAMPLES = 40, EXPRESSIONS = 24, SEEDS = 1500 };

static void run(Task task)
{
    regraft_error error;
    cr_assert_eq(job_once(&(regraft_runtime){.threads = 1}, task, NULL, &error), REGRAFT_OK);
}

static void expect_text(Worker *worker, Dim dim, const char *expected)
{
    Str text = dim_text(worker, dim);
    cr_expect(str_is(text, expected), "%s is not %s", str_shown(worker, text), expected);
}

static void simplify(Worker *worker, void *context)
{
    (void)context;
    Dim n = dim_named(worker, STR("n")), m = dim_named(worker, STR("m")), seven = dim_of(7);
    Dim sum = dim_add(worker, n, m);
    cr_expect_eq(dim_sample(dim_mul(worker, sum, n)),
                 (dim_sample(n) + dim_sample(m)) * dim_sample(n));
    expect_text(worker, dim_floor_div(worker, dim_mul(worker, sum, n), sum), "n");
    expect_text(worker,
                dim_floor_div(worker, dim_mul(worker, n, dim_mul(worker, m, dim_of(6))),
                              dim_mul(worker, m, dim_of(4))),
                "floor((3*n)/2)");
    expect_text(worker, dim_floor_div(worker, dim_floor_div(worker, n, seven), seven),
                "floor(n/49)");
    Dim padding = dim_mod(worker, dim_sub(worker, seven, dim_mod(worker, n, seven)), seven);
    expect_text(worker, dim_add(worker, n, padding), "7*floor((n + 6)/7)");
    cr_expect(dim_at_most(dim_of(0), padding) && dim_at_most(padding, dim_of(6)));
    expect_text(worker, dim_min(worker, n, dim_of(INT64_MAX)), "n");
    expect_text(worker, dim_min(worker, sum, n), "n");
    expect_text(worker, dim_broadcast(worker, dim_min(worker, n, dim_of(512)), n), "n");
    Dim both = dim_broadcast(worker, n, m);
    cr_expect(!dim_equal(both, n) && dim_equal(dim_broadcast(worker, m, both), both));
    expect_text(worker, dim_mul(worker, dim_named(worker, STR("a + b")), seven), "7*(a + b)");
}

Test(dim, simplifies)
{
    run(simplify);
}

static void outgrow(Worker *worker, void *context)
{
    (void)context;
    Dim n = dim_named(worker, STR("n")), grown = n;
    cr_expect(!dim_is_known(dim_add(worker, dim_of(INT64_MAX), dim_of(1))));
    cr_expect(!dim_is_known(dim_mul(worker, dim_mul(worker, n, dim_of(INT64_MAX / 2)), dim_of(3))));
    cr_expect(!dim_is_known(dim_floor_div(worker, dim_of(INT64_MIN), dim_of(-1))));
    cr_expect(!dim_is_known(dim_mod(worker, n, dim_of(0))));
    for (int step = 0; step < 100; step++)
        grown = dim_floor_div(worker, dim_mul(worker, grown, dim_of(3)), dim_of(2));
    cr_expect(!dim_is_known(grown));
}

Test(dim, goes_unknown_when_too_large)
{
    run(outgrow);
}

/* Symbols are minted with their index as the serial. */
static int64_t value_at(Dim dim, const int64_t *symbols)
{
    int64_t sum = 0;
    for (uint32_t index = 0; index < dim_term_count(dim); index++) {
        Term term = dim_term(dim, index);
        for (uint32_t at = 0; at < term.degree; at++) {
            const Atom *atom = term.factors[at];
            int64_t a = value_at(atom->left, symbols), b = value_at(atom->right, symbols);
            term.coefficient *= atom->kind == ATOM_MINTED             ? symbols[a]
                                : atom->kind == ATOM_QUOTIENT         ? floor_quotient(a, b)
                                : atom->kind == ATOM_BROADCAST        ? (a == 1 ? b : a)
                                : atom->kind == ATOM_OR               ? (a ? a : b)
                                : (atom->kind == ATOM_MIN) == (a < b) ? a
                                                                      : b;
        }
        sum += term.coefficient;
    }
    return sum;
}

/* An expression, and its plain values at each sample where it has one. */
typedef struct Sampled {
    Dim dim;
    int64_t values[SAMPLES];
    bool defined[SAMPLES];
} Sampled;

static Sampled combine(Worker *worker, unsigned which, const Sampled *left, const Sampled *right)
{
    static Dim (*const operations[])(Worker *, Dim, Dim) = {
        dim_add, dim_sub, dim_mul, dim_min, dim_max, dim_floor_div, dim_mod, dim_broadcast, dim_or};
    which %= COUNT_OF(operations);
    Sampled both = {operations[which](worker, left->dim, right->dim)};
    for (int at = 0; at < SAMPLES; at++) {
        int64_t a = left->values[at], b = right->values[at];
        int64_t quotient = b ? floor_quotient(a, b) : 0;
        int64_t results[] = {a + b,
                             a - b,
                             a * b,
                             a < b ? a : b,
                             a < b ? b : a,
                             quotient,
                             a - b * quotient,
                             a == 1 ? b : a,
                             a ? a : b};
        bool sizes = a >= 0 && b >= 0;
        bool valid[] = {1, 1, 1, 1, 1, b, b, sizes && (a == b || a == 1 || b == 1), sizes};
        both.defined[at] = left->defined[at] && right->defined[at] && valid[which] &&
                           results[which] > -1000 && results[which] < 1000;
        both.values[at] = both.defined[at] ? results[which] : 0;
    }
    return both;
}

static void check_against(Worker *worker, const Sampled *a, const Sampled *b,
                          int64_t symbols[SAMPLES][SYMBOLS])
{
    ZeroCauses causes = {0};
    Cases only_a = dim_zero_cases(worker, &causes, a->dim);
    only_a &= ~dim_zero_cases(worker, &causes, b->dim);
    bool at_most = dim_at_most(a->dim, b->dim), holds = true;
    for (int at = 0; at < SAMPLES; at++) {
        if (!a->defined[at] || !b->defined[at])
            continue;
        holds &= !dim_is_known(a->dim) || value_at(a->dim, symbols[at]) == a->values[at];
        holds &= !at_most || a->values[at] <= b->values[at];
        holds &= only_a || causes.lost || a->values[at] != 0 || b->values[at] == 0;
    }
    if (!holds)
        cr_assert_fail("a claim about an expression is false");
}

static unsigned draw(uint64_t *state, unsigned below)
{
    *state = hash_stir(*state, 1);
    return (unsigned)(*state % below);
}

static void sample(Worker *worker, void *context)
{
    (void)context;
    uint64_t state = 0;
    int64_t symbols[SAMPLES][SYMBOLS];
    for (int at = 0; at < SAMPLES * SYMBOLS; at++)
        symbols[at / SYMBOLS][at % SYMBOLS] = draw(&state, at % 2 ? 3 : 20);
    for (int seed = 0; seed < SEEDS; seed++) {
        Sampled pool[EXPRESSIONS];
        for (unsigned index = 0; index < 2 * SYMBOLS; index++) {
            int64_t number = (int64_t)draw(&state, 10) - 2;
            pool[index].dim = index < SYMBOLS ? dim_minted(worker, index, 0) : dim_of(number);
            for (int at = 0; at < SAMPLES; at++) {
                pool[index].values[at] = index < SYMBOLS ? symbols[at][index] : number;
                pool[index].defined[at] = true;
            }
        }
        for (unsigned index = 2 * SYMBOLS; index < EXPRESSIONS; index++) {
            const Sampled *left = &pool[draw(&state, index)], *right = &pool[draw(&state, index)];
            pool[index] = combine(worker, draw(&state, 1000), left, right);
            check_against(worker, &pool[index], left, symbols);
            check_against(worker, right, &pool[index], symbols);
        }
    }
}

Test(dim, agrees_with_plain_arithmetic)
{
    run(sample);
}
