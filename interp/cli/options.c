// SystemDS's flags have one dash, optional values and trailing lists, which getopt cannot express.
#include "interp/cli/options.h"

#include "interp/cli/onnx.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef enum Takes { NOTHING, ONE_VALUE, OPTIONAL_VALUE, MANY_VALUES } Takes;

typedef struct Option {
    const char *name, *value_name, *help;
    Takes takes;
    // Is called for each value, or once with NULL. Returns what a wrong value should have been.
    const char *(*apply)(Command *command, const char *value);
} Option;

static const char *const NO_MEMORY = "less memory";

bool strings_add(Strings *strings, const char *format, ...) {
    char **items = reallocarray(strings->items, (size_t)strings->count + 2, sizeof(char *));
    if (!items) {
        return false;
    }
    strings->items = items;
    va_list arguments;
    va_start(arguments, format);
    bool is_added = vasprintf(&items[strings->count], format, arguments) >= 0;
    va_end(arguments);
    strings->count += is_added;
    items[strings->count] = NULL;
    return is_added;
}

bool parse_integer(const char *text, long long low, long long high, long long *value) {
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end > text && !*end && errno == 0 && *value >= low && *value <= high;
}

static const char *set_path(Command *command, const char *value) {
    bool has_script = command->path || command->text;
    command->path = value;
    return has_script ? "to be the only script" : NULL;
}

static const char *set_text(Command *command, const char *value) {
    bool has_script = command->path || command->text;
    command->text = value;
    return has_script ? "to be the only script" : NULL;
}

static const char *add_positional(Command *command, const char *value) {
    return strings_add(&command->arguments, "%d=%s", ++command->positional_count, value)
               ? NULL
               : NO_MEMORY;
}

static const char *add_named(Command *command, const char *value) {
    if (!strchr(value, '=') || *value == '=' || *value == '$') {
        return "NAME=VALUE";
    }
    return strings_add(&command->arguments, "%s", value) ? NULL : NO_MEMORY;
}

static const char *add_library(Command *command, const char *value) {
    if (access(value, X_OK) != 0) {
        return "a folder that exists";
    }
    return strings_add(&command->library_folders, "%s", value) ? NULL : NO_MEMORY;
}

static const char *set_device(Command *command, const char *value) {
    static const char *const names[] = {[GRAM_DEVICE_AUTO] = "auto",
                                        [GRAM_DEVICE_CPU] = "cpu",
                                        [GRAM_DEVICE_CUDA] = "cuda",
                                        [GRAM_DEVICE_OPENCL] = "opencl"};
    for (GramDevice device = GRAM_DEVICE_AUTO; device <= GRAM_DEVICE_OPENCL; device++) {
        if (strcmp(value, names[device]) == 0) {
            command->options.device = device;
            return NULL;
        }
    }
    return "auto, cpu, cuda or opencl";
}

static const char *set_gpu(Command *command, const char *value) {
    command->options.device = value ? GRAM_DEVICE_CUDA : GRAM_DEVICE_AUTO;
    return !value || strcmp(value, "force") == 0 ? NULL : "force or nothing";
}

static const char *set_precision(Command *command, const char *value) {
    command->options.single_precision = strcmp(value, "single") == 0;
    return command->options.single_precision || strcmp(value, "double") == 0 ? NULL
                                                                             : "double or single";
}

static const char *set_threads(Command *command, const char *value) {
    command->has_threads = true;
    long long count = 0;
    if (!parse_integer(value, 1, INT32_MAX, &count)) {
        return "a positive whole number";
    }
    gram_set_threads((int)count);
    return NULL;
}

static const char *set_max_memory(Command *command, const char *value) {
    (void)command;
    static const char units[] = "kKmMgGtT";
    char *end = NULL;
    double bytes = strtod(value, &end);
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (unit) {
        bytes *= (double)(1LL << 10 * ((unit - units) / 2 + 1));
        end++;
    }
    end += *end == 'b' || *end == 'B';
    if (*end || !(bytes >= 1 && bytes < 0x1p62)) {
        return "a size such as 512M or 8G";
    }
    gram_set_max_memory((size_t)bytes);
    return NULL;
}

static const char *set_seed(Command *command, const char *value) {
    long long seed = 0;
    command->options.has_seed = parse_integer(value, INT64_MIN, INT64_MAX, &seed);
    command->options.seed = seed;
    return command->options.has_seed ? NULL : "a whole number";
}

static const char *set_stats(Command *command, const char *value) {
    long long rows = 0;
    bool is_valid = !value || parse_integer(value, 1, INT32_MAX, &rows);
    command->options.stats = stderr;
    command->options.stats_rows = is_valid ? (int)rows : 0;
    return is_valid ? NULL : "a positive whole number";
}

static const char *set_config(Command *command, const char *value) {
    command->config_path = value;
    return NULL;
}

#define SWITCH(name, effect)                                       \
    static const char *name(Command *command, const char *value) { \
        (void)command;                                             \
        (void)value;                                               \
        effect;                                                    \
        return NULL;                                               \
    }

SWITCH(set_explain, command->options.explain = stderr)
SWITCH(set_no_optimizer, command->options.no_optimizer = true)
SWITCH(set_check, command->options.check_only = true)
SWITCH(set_interactive, command->is_interactive = true)
SWITCH(set_profile, command->options.profile = stderr)
SWITCH(set_stop_on_nan, command->options.stops_on_nan = true)
SWITCH(show_devices, command->action = SHOW_DEVICES)
SWITCH(show_version, command->action = SHOW_VERSION)
SWITCH(show_help, command->action = SHOW_HELP)
SWITCH(ignore, )

// One or two dashes are both accepted, for each of these.
static const Option options[] = {
    {"-f", "FILE", "the script; the -f may be left out", ONE_VALUE, set_path},
    {"-s", "TEXT", "the script itself", ONE_VALUE, set_text},
    {"-i", "", "open the REPL, after the script if there is one", NOTHING, set_interactive},
    {"-args", "VALUE...", "values for $1, $2, ...", MANY_VALUES, add_positional},
    {"-nvargs", "NAME=VALUE...", "values for $NAME", MANY_VALUES, add_named},
    {"--lib", "DIR", "a library folder; GRAM_PATH lists more", ONE_VALUE, add_library},
    {"--device", "NAME", "auto (the default), cpu, cuda or opencl", ONE_VALUE, set_device},
    {"-gpu", "[force]", "--device auto, or with force --device cuda", OPTIONAL_VALUE, set_gpu},
    {"--devices", "", "list the GPUs, and why any is unusable", NOTHING, show_devices},
    {"--threads", "N", "by default, one for each processor", ONE_VALUE, set_threads},
    {"--precision", "NAME", "of matrices: double (the default) or single", ONE_VALUE,
     set_precision},
    {"--max-memory", "SIZE", "use no more than this, such as 8G", ONE_VALUE, set_max_memory},
    {"-seed", "N", "make every unseeded rand repeatable", ONE_VALUE, set_seed},
    {"-stats", "[N]", "show the N costliest instructions, and memory", OPTIONAL_VALUE, set_stats},
    {"-explain", "[LEVEL]", "show the instruction lists", OPTIONAL_VALUE, set_explain},
    {"-O0", "", "no rewrites, inlining or fusion", NOTHING, set_no_optimizer},
    {"--check", "", "compile only, and report several errors", NOTHING, set_check},
    {"--profile", "", "show time and memory by source line", NOTHING, set_profile},
    {"--stop-on-nan", "", "fail where finite values give NaN or infinity", NOTHING,
     set_stop_on_nan},
    {"-exec", "MODE", "accepted for SystemDS; no effect", ONE_VALUE, ignore},
    {"-config", "FILE", "SystemDS's settings; by default ./SystemDS-config.xml", ONE_VALUE,
     set_config},
    {"-debug", "", "accepted for SystemDS; no effect", NOTHING, ignore},
    {"--version", "", "show the version", NOTHING, show_version},
    {"--help", "", "show this text", NOTHING, show_help},
    {"-h", "", NULL, NOTHING, show_help},
    {0},
};

void command_print_help(FILE *stream) {
    enum { COLUMN = 24 };
    fputs("Usage: gram [options] script.dml\n       gram [options]              opens the REPL\n   "
          "    " ONNX_USAGE "\n\n",
          stream);
    for (const Option *option = options; option->help; option++) {
        fprintf(stream, "  %s %-*s %s\n", option->name, COLUMN - (int)strlen(option->name),
                option->value_name, option->help);
    }
}

// After two dashes, an option's one value may be attached, as in --threads=2.
static const Option *find_option(const char *word) {
    size_t dashes = strspn(word, "-");
    for (const Option *option = options; dashes > 0 && dashes <= 2 && option->name; option++) {
        const char *name = option->name + strspn(option->name, "-");
        bool takes_one = option->takes == ONE_VALUE || option->takes == OPTIONAL_VALUE;
        size_t length = strcspn(word + dashes, takes_one && dashes == 2 ? "=" : "");
        if (length == strlen(name) && strncmp(word + dashes, name, length) == 0) {
            return option;
        }
    }
    return NULL;
}

// Whether the next word belongs to an option that could do without it.
static bool is_further_value(const Command *command, const Option *option, const char *word) {
    if (!word || find_option(word) || strncmp(word, "--", 2) == 0) {
        return false;
    }
    const char *extension = strrchr(word, '.');
    bool is_script = !command->path && !command->text && extension &&
                     strcmp(extension, ".dml") == 0 && !strchr(word, '=');
    return !is_script && (option->takes == MANY_VALUES || *word != '-');
}

static bool apply(Command *command, const Option *option, const char *value) {
    const char *wanted = option->apply(command, value);
    if (wanted) {
        fprintf(stderr, "gram: error: %s needs %s, not '%s'\n", option->name, wanted, value);
    }
    return !wanted;
}

static bool parse_option(Command *command, const Option *option, const char *word, char ***cursor) {
    const char *equals = strchr(word, '=');
    if (equals) {
        return apply(command, option, equals + 1);
    }
    if (option->takes == ONE_VALUE && !**cursor) {
        fprintf(stderr, "gram: error: %s needs %s\n", option->name, option->value_name);
        return false;
    }
    if (option->takes != MANY_VALUES) {
        bool has_value =
            option->takes == ONE_VALUE ||
            (option->takes == OPTIONAL_VALUE && is_further_value(command, option, **cursor));
        return apply(command, option, has_value ? *(*cursor)++ : NULL);
    }
    while (is_further_value(command, option, **cursor)) {
        if (!apply(command, option, *(*cursor)++)) {
            return false;
        }
    }
    return true;
}

bool command_parse(Command *command, char **words) {
    while (*words) {
        const char *word = *words++;
        const Option *option = find_option(word);
        if (option && !parse_option(command, option, word, &words)) {
            return false;
        }
        if (!option && (*word == '-' || set_path(command, word))) {
            fprintf(stderr, "gram: error: unexpected '%s'; see gram --help\n", word);
            return false;
        }
    }
    return true;
}

static void strings_free(Strings *strings) {
    for (int i = 0; i < strings->count; i++) {
        free(strings->items[i]);
    }
    free(strings->items);
}

void command_free(Command *command) {
    strings_free(&command->arguments);
    strings_free(&command->library_folders);
}
