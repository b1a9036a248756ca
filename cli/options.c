/* Reads a command's arguments with getopt_long, and answers questions about them. */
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

/* All of a command's options, in the forms that their three readers want. */
typedef struct Known {
    const Option *options[MAX_OPTIONS];
    const char *names[MAX_OPTIONS];
    struct option for_getopt[MAX_OPTIONS + 1];
    int count;
} Known;

static void add_known(Known *known, const Option *list)
{
    for (const Option *option = list; option && option->name; option++, known->count++) {
        int argument = option->value ? required_argument : no_argument;
        known->options[known->count] = option;
        known->names[known->count] = option->name;
        known->for_getopt[known->count] =
            (struct option){option->name, option->refusal ? optional_argument : argument, NULL,
                            FIRST_OPTION + known->count};
    }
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

void add_option(Call *call, const char *name, const char *value)
{
    call->given[call->given_count++] = (Given){name, value};
}

static void take_option(Call *call, const Option *option, int count, char **words)
{
    if (option->refusal)
        stop(call, "--%s is not supported: %s", option->name, option->refusal);
    const char *name = option->means ? option->means : option->name;
    add_option(call, name, option->value ? optarg : option->implies);
    while (option->greedy && optind < count && words[optind][0] != '-')
        add_option(call, name, words[optind++]);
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
        add_known(&known, command->options[list]);
    add_known(&known, common_options);
    call->operands = allocate(call, (size_t)count, sizeof *call->operands);
    call->given = allocate(call, (size_t)count, sizeof *call->given);

    /* "-" returns operands where they stand, and ":" leaves the messages to us. */
    for (int code; (code = getopt_long(count, words, "-:h", known.for_getopt, NULL)) != -1;) {
        if (code == OPERAND)
            call->operands[call->operand_count++] = optarg;
        else if (code == ':')
            stop(call, "%s needs a value", words[optind - 1]);
        else if (code == '?')
            refuse_unknown(call, &known, words[optind - 1]);
        else if (code != 'h')
            take_option(call, known.options[code - FIRST_OPTION], count, words);
        if (code == 'h' || option_given(call, "help")) {
            print_help(command);
            finish(call, EXIT_DONE);
        }
    }
    while (optind < count)
        call->operands[call->operand_count++] = words[optind++];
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
