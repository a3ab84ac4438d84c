// The gram program: a thin client of libgram.
#include "interp/cli/onnx.h"
#include "interp/cli/options.h"
#include "interp/cli/repl.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

static bool run(Repl *repl, const Command *command) {
    bool has_script = command->path || command->text;
    GramJob *job = command->options.job;
    if (!command->options.check_only && (command->is_interactive || !has_script)) {
        if (job) {
            fputs("gram: error: several ranks can run only a script, not the REPL\n", stderr);
            return false;
        }
        return repl_run(repl, command->path, command->text);
    }
    if (command->options.profile) { // so that Ctrl-C still gives the profile
        catch_interrupts(repl->gram);
    }
    bool succeeds = command->path ? gram_run_file(repl->gram, command->path)
                                  : gram_run_text(repl->gram, "<script>", command->text);
    print_report(job ? "" : gram_error(repl->gram));
    return succeeds;
}

static int leave_job(Command *command, int status) {
    bool all_succeed = gram_job_leave(command->options.job, status == EXIT_SUCCESS);
    command->options.job = NULL;
    return all_succeed || status != EXIT_SUCCESS ? status : EXIT_FAILURE;
}

static int run_script(Command *command) {
    if (command->options.check_only && !command->path && !command->text) {
        fputs("gram: error: --check needs a script\n", stderr);
        return EXIT_USAGE;
    }
    if (!command_read_config(command)) {
        return EXIT_USAGE;
    }
    Repl repl = {0};
    command->options.arguments = (const char *const *)command->arguments.items;
    command->options.library_folders = (const char *const *)command->library_folders.items;
    command->options.context = &repl;
    command->options.breakpoint = command->options.job ? NULL : repl_pause;
    Gram *gram = repl.gram = gram_new(&command->options);
    if (!gram) {
        fputs("gram: error: out of memory\n", stderr);
        return EXIT_FAILURE;
    }
    bool succeeds = run(&repl, command);
    catch_interrupts(NULL);
    console_close(&repl.console);
    int status = leave_job(command, succeeds ? EXIT_SUCCESS : EXIT_FAILURE);
    if (gram_is_starting_device(gram)) {
        fflush(NULL);
        _Exit(status);
    }
    gram_free(gram);
    return status;
}

static int perform(Command *command) {
    switch (command->action) {
    case SHOW_HELP:
        command_print_help(stdout);
        break;
    case SHOW_VERSION:
        printf("gram %s\n", gram_version());
        break;
    case SHOW_DEVICES:
        gram_describe_devices(stdout);
        break;
    case RUN_SCRIPT:
        return run_script(command);
    }
    if (fflush(stdout) != 0) {
        perror("gram: error: cannot print");
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

int main(int count, char **words) {
    signal(SIGXFSZ, SIG_IGN); // a limit on file size is then reported like a full disk
    if (count > 1 && strcmp(words[1], "onnx") == 0) {
        return run_onnx_command(words + 2);
    }
    Command command = {0};
    if (!gram_job_join(&command.options.job)) {
        return EXIT_FAILURE;
    }
    int status = count > 0 && command_parse(&command, words + 1) ? perform(&command) : EXIT_USAGE;
    status = leave_job(&command, status);
    command_free(&command);
    return status;
}
