/* What a command is, and what every command may call.
 *
 * A command sees only the public header. It has no error paths: `stop` and `require` end the
 * process, and what the Call holds is left for the system to reclaim. */
#ifndef REGRAFT_CLI_COMMAND_H
#define REGRAFT_CLI_COMMAND_H

#include <stdio.h>

#include "regraft.h"

enum { EXIT_DONE = 0, EXIT_NO = 1, EXIT_ERROR = 2, ANY_NUMBER = 1 << 30 };

/* One long option. A list of them ends with a zeroed one. */
typedef struct Option {
    const char *name;
    const char *value; /* its placeholder in the help; NULL for a flag */
    const char *help;
} Option;

typedef struct Call Call;

typedef struct Command {
    const char *name;
    const char *operands; /* as in "IN OUT" */
    int least_operands, most_operands;
    const char *summary;  /* one line */
    const char *details;  /* a paragraph for its help, or NULL */
    const char *examples; /* a line each, every one ending in a newline */

    /* Its lists of options. Every command also takes --threads, --quiet and --help. */
    const Option *options[6];
    bool takes_peer_flags;  /* those of onnxsim and onnxslim, which become its own */
    int (*run)(Call *call); /* returns the exit status */
} Command;

/* One use of an option. */
typedef struct Given {
    const char *name, *value;
} Given;

typedef struct Held Held;

typedef struct ProgressBar {
    bool wanted, drawn;
    double next_draw;
} ProgressBar;

/* One run of a command. */
struct Call {
    const Command *command;
    const char **operands;
    int operand_count;
    Given *given;
    int given_count;
    bool quiet;
    regraft_runtime runtime; /* for every library call: threads, progress and Ctrl-C */
    regraft_error error;     /* for every library call, then `require` */
    ProgressBar bar;
    Held *held;
};

/* options.c */

/* Fills in the operands and options. `words[0]` is skipped. */
void parse_arguments(Call *call, int count, char **words);
void add_option(Call *call, const char *name, const char *value);
extern const Option common_options[];

bool option_given(const Call *call, const char *name);
const char *option_text(const Call *call, const char *name);        /* the last value, or NULL */
regraft_strings option_list(Call *call, const char *name);          /* every value, in order */
uint64_t option_count(Call *call, const char *name, uint64_t most); /* from 1; 0 if not given */
uint64_t option_bytes(Call *call, const char *name);                /* "64KB"; 0 if not given */

/* call.c */

/* Prints "regraft: error: MESSAGE" and exits with status 2. */
_Noreturn void stop(Call *call, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Stops with `call->error` unless `status` is REGRAFT_OK. Afterwards the progress bar is gone, so
 * the command may print. */
void require(Call *call, regraft_status status);

/* Exits: by the signal that cancelled the work, if any, and with status 2 if stdout lost data. */
_Noreturn void finish(Call *call, int status);

/* A `regraft_write` whose `user` is the call. */
bool write_stdout(void *call, const char *text, size_t size);

/* Hands `resource` to the call, and returns it. NULL is taken for a lack of memory. */
void *hold(Call *call, void *resource, void (*release)(void *resource));
void *allocate(Call *call, size_t count, size_t size); /* zeroed, and held */
const char *formatted(Call *call, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The text made safe for a terminal. The call holds it. */
const char *shown(Call *call, const char *text);

/* inputs.c: the call holds what these return. */

regraft_model *load_model(Call *call, const char *path);
regraft_model *hold_model(Call *call, regraft_model *model);

/* terminal.c */

/* Sets the runtime's progress callback, which draws the bar and turns signals into cancellation. */
void watch_progress(Call *call);
void clear_progress(Call *call);

/* The signal that asked the process to end, or 0. */
int pending_signal(void);

typedef enum Style { PLAIN, BOLD, RED, GREEN, YELLOW } Style;

/* The escape code that starts a style; "" unless `stream` is a terminal that wants colour. */
const char *style(FILE *stream, Style which);

/* Prints "regraft: LABEL: MESSAGE" on stderr. */
void print_message(Call *call, Style colour, const char *label, const char *message);

typedef struct ShortText {
    char text[32];
} ShortText;

ShortText bytes_text(uint64_t bytes);   /* "12.3 MiB" */
ShortText seconds_text(double seconds); /* "45 ms" */

/* Prints the text, and then spaces up to `width` columns. */
void print_padded(const char *text, int width);
int text_width(const char *text);

/* help.c */

void print_overview(FILE *stream, const Command *const *commands, size_t count);
void print_help(const Command *command);

#endif
