/* The regraft command: picks a command from the table and runs it. */
#include <string.h>

#include "cli/command.h"

extern const Command batch_command;
extern const Command bench_command;
extern const Command check_command;
extern const Command convert_command;
extern const Command dot_command;
extern const Command equal_command;
extern const Command hash_command;
extern const Command info_command;
extern const Command match_command;
extern const Command optimize_command;
extern const Command partition_command;
extern const Command print_command;
extern const Command rules_command;

/* In the order of the help. The first is also what `regraft IN OUT` runs. */
static const Command *const commands[] = {
    &optimize_command, &batch_command, &convert_command,   &equal_command, &hash_command,
    &check_command,    &bench_command, &partition_command, &info_command,  &print_command,
    &dot_command,      &match_command, &rules_command,
};

enum { COMMAND_COUNT = sizeof commands / sizeof commands[0] };

static bool is_either(const char *word, const char *one, const char *other)
{
    return strcmp(word, one) == 0 || strcmp(word, other) == 0;
}

static const Command *find_command(const char *word)
{
    for (size_t index = 0; index < COMMAND_COUNT; index++)
        if (strcmp(word, commands[index]->name) == 0)
            return commands[index];
    return NULL;
}

/* NULL if the word is a file or an option, which start the short form. */
static const Command *command_named(Call *call, const char *word)
{
    const Command *command = find_command(word);
    if (command || word[0] == '-' || strpbrk(word, "./"))
        return command;
    const char *names[COMMAND_COUNT];
    for (size_t index = 0; index < COMMAND_COUNT; index++)
        names[index] = commands[index]->name;
    const char *nearest = regraft_nearest(word, names, COMMAND_COUNT);
    if (nearest)
        stop(call, "unknown command '%s'; did you mean '%s'?", word, nearest);
    stop(call, "unknown command '%s'; see 'regraft --help'", word);
}

static int run(Call *call, int count, char **words)
{
    if (count < 2) {
        print_overview(stderr, commands, COMMAND_COUNT);
        return EXIT_ERROR;
    }
    if (is_either(words[1], "--version", "-v")) {
        printf("regraft %s\n", regraft_version());
        return EXIT_DONE;
    }
    if (is_either(words[1], "--help", "-h") || strcmp(words[1], "help") == 0) {
        const Command *topic = count > 2 ? command_named(call, words[2]) : NULL;
        if (topic)
            print_help(topic);
        else
            print_overview(stdout, commands, COMMAND_COUNT);
        return EXIT_DONE;
    }
    const Command *named = command_named(call, words[1]);
    int skipped = named ? 1 : 0;
    call->command = named ? named : commands[0];
    parse_arguments(call, count - skipped, words + skipped);
    if (!named && find_command(call->operands[0]))
        stop(call, "the command '%s' must come before any option", call->operands[0]);
    watch_progress(call);
    return call->command->run(call);
}

int main(int count, char **words)
{
    Call call = {0};
    finish(&call, run(&call, count, words));
}
