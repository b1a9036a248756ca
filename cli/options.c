/* Reads a command's arguments with getopt_long, and answers questions about them. */
#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/command.h"

enum { MAX_OPTIONS = 128, OPERAND = 1, FIRST_OPTION = 256 };

const Option common_options[] = {
    {"threads", "N", "Use N threads (default: one for each core)"},
    {"quiet", NULL, "Print no progress and no summary"},
    {"help", NULL, "Print this help"},
    {0},
};

/* All of a command's options: its own, and then any of the peers. */
typedef struct Known {
    const char *names[MAX_OPTIONS];
    struct option for_getopt[MAX_OPTIONS + 1];
    int count, own_count;
} Known;

static void add_known(Known *known, const char *name, int argument)
{
    assert(known->count < MAX_OPTIONS);
    known->names[known->count] = name;
    known->for_getopt[known->count] =
        (struct option){name, argument, NULL, FIRST_OPTION + known->count};
    known->count++;
}

static void add_own(Known *known, const Option *list)
{
    for (const Option *option = list; option && option->name; option++, known->own_count++)
        add_known(known, option->name, option->value ? required_argument : no_argument);
}

static void add_peers(Known *known)
{
    for (const regraft_peer_option *peer = regraft_peer_options(); peer->name; peer++)
        add_known(known, peer->name,
                  peer->values == REGRAFT_PEER_FLAG  ? no_argument
                  : peer->values == REGRAFT_PEER_ANY ? optional_argument
                                                     : required_argument);
}

static _Noreturn void refuse_unknown(Call *call, const Known *known, const char *word)
{
    if (optopt >= FIRST_OPTION)
        stop(call, "--%s takes no value", known->names[optopt - FIRST_OPTION]);
    if (optopt)
        stop(call, "unknown option '-%c'; see 'regraft %s --help'", optopt, call->command->name);
    char *name = hold(call, strndup(word + 2, strcspn(word + 2, "=")), free);
    const char *nearest = regraft_nearest(name, known->names, (size_t)known->count);
    if (nearest)
        stop(call, "unknown option '--%s'; did you mean '--%s'?", name, nearest);
    stop(call, "unknown option '--%s'; see 'regraft %s --help'", name, call->command->name);
}

/* The list has room up to the next power of two. */
void add_option(Call *call, const char *name, const char *value)
{
    size_t count = (size_t)call->given_count++;
    if ((count & (count - 1)) == 0) {
        Given *longer = allocate(call, 2 * count, sizeof *longer);
        call->given = count ? memcpy(longer, call->given, count * sizeof *longer) : longer;
    }
    call->given[count] = (Given){name, value};
}

/* A peer's option of several values takes every word up to the next option, as argparse does. */
static void take_option(Call *call, const Known *known, int index, int count, char **words)
{
    add_option(call, known->names[index], optarg);
    if (index >= known->own_count &&
        regraft_peer_options()[index - known->own_count].values >= REGRAFT_PEER_MANY)
        while (optind < count && words[optind][0] != '-')
            add_option(call, known->names[index], words[optind++]);
}

static void take_translated(void *call, const char *name, const char *value)
{
    add_option(call, name, value ? formatted(call, "%s", value) : NULL);
}

static void translate_peer_flags(Call *call)
{
    bool has_one_model = call->operand_count > 0 && call->command->most_operands != ANY_NUMBER;
    for (const regraft_peer_option *peer = regraft_peer_options(); peer->name; peer++) {
        if (!option_given(call, peer->name))
            continue;
        const regraft_model *model =
            peer->needs_model && has_one_model ? load_model(call, call->operands[0]) : NULL;
        require(call, regraft_peer_translate(peer, option_list(call, peer->name), model,
                                             take_translated, call, &call->error));
    }
}

static void check_operand_count(Call *call)
{
    const Command *command = call->command;
    if (call->operand_count > command->most_operands)
        stop(call, "unexpected argument '%s'; usage: regraft %s %s",
             call->operands[command->most_operands], command->name, command->operands);
    if (call->operand_count < command->least_operands)
        stop(call, "too few arguments; usage: regraft %s %s", command->name, command->operands);
}

void parse_arguments(Call *call, int count, char **words)
{
    const Command *command = call->command;
    Known known = {0};
    for (size_t list = 0; list < sizeof command->options / sizeof *command->options; list++)
        add_own(&known, command->options[list]);
    add_own(&known, common_options);
    if (command->takes_peer_flags)
        add_peers(&known);
    call->operands = allocate(call, (size_t)count, sizeof *call->operands);

    /* "-" returns operands where they stand, and ":" leaves the messages to us. */
    for (int code; (code = getopt_long(count, words, "-:h", known.for_getopt, NULL)) != -1;) {
        if (code == OPERAND)
            call->operands[call->operand_count++] = optarg;
        else if (code == ':')
            stop(call, "%s needs a value", words[optind - 1]);
        else if (code == '?')
            refuse_unknown(call, &known, words[optind - 1]);
        else if (code != 'h')
            take_option(call, &known, code - FIRST_OPTION, count, words);
        if (code == 'h' || option_given(call, "help")) {
            print_help(command);
            finish(call, EXIT_DONE);
        }
    }
    while (optind < count)
        call->operands[call->operand_count++] = words[optind++];
    if (command->takes_peer_flags)
        translate_peer_flags(call);
    check_operand_count(call);
    call->quiet = option_given(call, "quiet");
    call->runtime.threads = (uint32_t)option_count(call, "threads", UINT32_MAX);
}

static const Given *last_use(const Call *call, const char *name)
{
    for (int index = call->given_count - 1; index >= 0; index--)
        if (strcmp(call->given[index].name, name) == 0)
            return &call->given[index];
    return NULL;
}

bool option_given(const Call *call, const char *name)
{
    return last_use(call, name) != NULL;
}

const char *option_text(const Call *call, const char *name)
{
    const Given *given = last_use(call, name);
    return given ? given->value : NULL;
}

regraft_strings option_list(Call *call, const char *name)
{
    const char **values = allocate(call, (size_t)call->given_count, sizeof *values);
    size_t count = 0;
    for (int index = 0; index < call->given_count; index++)
        if (strcmp(call->given[index].name, name) == 0 && call->given[index].value)
            values[count++] = call->given[index].value;
    return (regraft_strings){values, count};
}

uint64_t option_count(Call *call, const char *name, uint64_t most)
{
    const char *text = option_text(call, name);
    if (!text)
        return 0;
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || errno || number == 0 || number > most)
        stop(call, "--%s takes a whole number from 1 to %" PRIu64 ", not '%s'", name, most, text);
    return number;
}

uint64_t option_bytes(Call *call, const char *name)
{
    const char *text = option_text(call, name);
    uint64_t bytes = 0;
    if (text && !regraft_parse_size(&bytes, text))
        stop(call, "--%s takes a size such as 4096, 64KB or 1.5GB, not '%s'", name, text);
    return text && bytes == 0 ? 1 : bytes; /* 0 would ask for the default */
}
