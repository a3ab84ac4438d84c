// Python's handler of SIGINT only sets a flag, which nothing reads while DML runs. So another
// handler stands in front of it for that time. Signals belong to the process, as does this state.
#include "python/native/native.h"

#include <signal.h>

static unsigned long main_thread;
static Gram *_Atomic running;
static struct sigaction pythons;

static void interrupt(int signal) {
    Gram *gram = running;
    if (gram) {
        gram_interrupt(gram);
    }
    pythons.sa_handler(signal);
}

void interrupts_init(unsigned long thread) {
    main_thread = thread;
}

bool interrupts_begin(Gram *gram) {
    if (running || PyThread_get_thread_ident() != main_thread ||
        sigaction(SIGINT, NULL, &pythons) != 0 || pythons.sa_handler == SIG_DFL ||
        pythons.sa_handler == SIG_IGN || (pythons.sa_flags & SA_SIGINFO)) {
        return false;
    }
    struct sigaction ours = pythons;
    ours.sa_handler = interrupt;
    running = gram;
    sigaction(SIGINT, &ours, NULL);
    return true;
}

void interrupts_end(bool has_begun) {
    if (has_begun) {
        sigaction(SIGINT, &pythons, NULL);
        running = NULL;
    }
}
