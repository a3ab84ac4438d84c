// readline is global, and so is the state around it.
#include "interp/cli/editor.h"

#include <fcntl.h>
#include <limits.h>
#include <locale.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <readline/history.h>
#include <readline/readline.h>

enum {
    KEPT_ENTRIES = 2000,
    // A signal that comes just before the wait, or goes to a driver's thread, does not end it.
    WAIT_MILLISECONDS = 200,
};

static struct {
    EditorClient client;
    char history_path[PATH_MAX]; // empty if none is kept
    char *line;
    bool has_line;
    const char *const *candidates;
    int candidates_start, word_start;
} editor;

// The client and readline may disagree on where the word starts.
static char *next_candidate(const char *word, int earlier_calls) {
    (void)word, (void)earlier_calls;
    const char *candidate = *editor.candidates;
    int missing = editor.candidates_start - editor.word_start;
    char *text = NULL;
    if (!candidate ||
        asprintf(&text, "%.*s%s", missing > 0 ? missing : 0, rl_line_buffer + editor.word_start,
                 candidate + (missing < 0 ? -missing : 0)) < 0) {
        return NULL;
    }
    editor.candidates++;
    return text;
}

static char **complete(const char *word, int begin, int end) {
    size_t start = 0;
    editor.candidates =
        editor.client.complete(editor.client.context, rl_line_buffer, (size_t)end, &start);
    editor.candidates_start = (int)start;
    editor.word_start = begin;
    rl_attempted_completion_over = rl_completion_suppress_append = 1;
    return rl_completion_matches(word, next_candidate);
}

// How many spaces come before the cursor, or -1 if more than spaces does on its line.
static int indentation(void) {
    int start = rl_point;
    while (start > 0 && rl_line_buffer[start - 1] == ' ') {
        start--;
    }
    return start == 0 || rl_line_buffer[start - 1] == '\n' ? rl_point - start : -1;
}

static int indent_or_complete(int count, int key) {
    return indentation() >= 0 ? rl_insert(INDENT_STEP, ' ') : rl_complete(count, key);
}

static int close_brace(int count, int key) {
    if (indentation() >= INDENT_STEP) {
        rl_rubout(INDENT_STEP, key);
    }
    return rl_insert(count, key);
}

// With a time before each entry, readline keeps one of several lines together.
static void open_history(void) {
    const char *chosen = getenv("GRAM_HISTORY");
    const char *home = getenv("HOME");
    char *path = editor.history_path;
    if (chosen || home) {
        snprintf(path, PATH_MAX, "%s%s", chosen ? chosen : home, chosen ? "" : "/.gram_history");
    }
    history_comment_char = '#';
    history_write_timestamps = 1;
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) {
        *path = '\0';
        return;
    }
    close(file);
    read_history(path);
    if (history_length > 2 * KEPT_ENTRIES) {
        stifle_history(KEPT_ENTRIES);
        write_history(path);
    }
}

static void open_editor(EditorClient client) {
    editor.client = client;
    setlocale(LC_CTYPE, ""); // not LC_NUMERIC, which would change how numbers print
    rl_readline_name = "gram";
    rl_outstream = isatty(STDOUT_FILENO) ? stdout : stderr;
    rl_persistent_signal_handlers = 1;
    rl_change_environment = 0; // other threads may be reading it
    rl_attempted_completion_function = complete;
    rl_completer_word_break_characters = " \t\n\"'()[]{},;=+-*/^%<>!&|?";
    rl_bind_key('\t', indent_or_complete);
    rl_bind_key('}', close_brace);
    rl_variable_bind("show-all-if-ambiguous", "on");
    rl_variable_bind("enable-bracketed-paste", "on");
    rl_variable_bind("revert-all-at-newline", "on");
    open_history();
}

static void take_line(char *line) {
    editor.line = line;
    editor.has_line = true;
    rl_callback_handler_remove();
}

static bool has_input(int milliseconds) {
    return poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, milliseconds) > 0;
}

static char *read_line(const char *prompt, int indent) {
    editor.has_line = false;
    *editor.client.interrupts = 0;
    rl_callback_handler_install(prompt, take_line);
    if (indent > 0 && !has_input(0)) { // text that is already waiting has its own indentation
        rl_insert(indent, ' ');
        rl_redisplay();
    }
    while (!editor.has_line && !*editor.client.interrupts) {
        if (has_input(WAIT_MILLISECONDS)) {
            rl_callback_read_char();
        }
        rl_check_signals();
    }
    if (editor.has_line) {
        return editor.line;
    }
    rl_free_line_state();
    rl_callback_sigcleanup();
    rl_point = rl_end;
    rl_redisplay();
    rl_callback_handler_remove();
    return NULL;
}

static void remember(const char *entry) {
    const HIST_ENTRY *last = history_get(history_base + history_length - 1);
    if (last && strcmp(last->line, entry) == 0) {
        return;
    }
    add_history(entry);
    if (*editor.history_path) {
        append_history(1, editor.history_path);
    }
}

__attribute__((visibility("default")))
const Editor gram_editor = {open_editor, read_line, remember};
