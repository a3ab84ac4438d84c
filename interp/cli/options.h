// The command line.
#ifndef GRAM_CLI_OPTIONS_H
#define GRAM_CLI_OPTIONS_H

#include "include/gram.h"

enum { EXIT_USAGE = 2 };

typedef enum Action { RUN_SCRIPT, SHOW_HELP, SHOW_VERSION, SHOW_DEVICES } Action;

// Strings that it owns, followed by NULL.
typedef struct Strings {
    char **items;
    int count;
} Strings;

typedef struct Command {
    Action action;
    const char *path, *text, *config_path;
    GramOptions options;
    Strings arguments, library_folders;
    int positional_count;
    bool has_threads, is_interactive;
} Command;

// Prints a message and returns false if the command line is wrong.
bool command_parse(Command *command, char **words);
// The same for the configuration file. What the command line says comes first.
bool command_read_config(Command *command);
void command_free(Command *command);
void command_print_help(FILE *stream);

__attribute__((format(printf, 2, 3))) bool strings_add(Strings *strings, const char *format, ...);

bool parse_integer(const char *text, long long low, long long high, long long *value);

#endif
