/* Prints the help from the commands' own descriptions. */
#include <string.h>

#include "cli/command.h"

enum { OPTION_WIDTH = 26 };

static void print_heading(FILE *stream, const char *heading)
{
    fprintf(stream, "\n%s%s%s\n", style(stream, BOLD), heading, style(stream, PLAIN));
}

static void print_examples(FILE *stream, const char *lines)
{
    print_heading(stream, "Examples:");
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
        fprintf(stream, "  %.*s\n", (int)(end - lines), lines);
}

void print_overview(FILE *stream, const Command *const *commands, size_t count)
{
    fputs("Regraft optimizes model graphs: ONNX (.onnx, .pb), ONNX text (.onnxtxt) and .msgpack.\n"
          "\n"
          "Usage: regraft COMMAND [ARGUMENTS]\n"
          "       regraft IN OUT [OPTIONS]     (short for optimize)\n"
          "       regraft --version\n",
          stream);
    print_heading(stream, "Commands:");
    for (size_t index = 0; index < count; index++)
        fprintf(stream, "  %-11s%s\n", commands[index]->name, commands[index]->summary);
    print_examples(stream, "regraft model.onnx smaller.onnx\n"
                           "regraft info smaller.onnx\n"
                           "regraft optimize --help\n");
    fputs("\nExit status: 0 done; 1 different, or no match; 2 error.\n", stream);
}

static void print_options(const Option *list)
{
    for (const Option *option = list; option && option->name; option++) {
        int used = printf("  --%s %s", option->name, option->value ? option->value : "");
        printf("%*s %s\n", used < OPTION_WIDTH ? OPTION_WIDTH - used : 0, "", option->help);
    }
}

void print_help(const Command *command)
{
    printf("Usage: regraft %s %s [OPTIONS]\n\n%s.\n", command->name, command->operands,
           command->summary);
    if (command->details)
        printf("%s\n", command->details);
    print_heading(stdout, "Options:");
    for (size_t list = 0; list < sizeof command->options / sizeof *command->options; list++)
        print_options(command->options[list]);
    print_options(common_options);
    print_examples(stdout, command->examples);
}
