#include "lang/arguments.h"

#include "lang/names.h"

int find_parameter(Parameters parameters, const char *name) {
    for (int i = 0; name && i < parameters.count; i++) {
        if (strcmp(parameters.items[i].name, name) == 0) {
            return i;
        }
    }
    return -1;
}

static bool is_taken(const Placement *placements, int count, int parameter) {
    for (int i = 0; i < count; i++) {
        if (placements[i].parameter == parameter) {
            return true;
        }
    }
    return false;
}

void place_arguments(Parameters parameters, Placement *placements, int count) {
    for (int i = 0; i < count; i++) {
        placements[i].parameter = find_parameter(parameters, placements[i].label);
    }
    for (int i = 0, next = 0; i < count; i++) {
        while (next < parameters.count && is_taken(placements, count, next)) {
            next++;
        }
        if (!placements[i].label && next < parameters.count) {
            placements[i].parameter = next;
        }
    }
}

Status refuse_argument(const char *callee, Parameters parameters, const char *label, int count,
                       Error *error) {
    if (!label) {
        return FAIL(error, "%s takes at most %d argument%s, not %d", callee, parameters.count,
                    parameters.count == 1 ? "" : "s", count);
    }
    Guess guess = {.unknown = label};
    visit_parameters(guessing(&guess), parameters);
    error_set(error, "%s has no parameter named '%s'%s", callee, label, guess.advice);
    for (int i = 0; !*guess.advice && i < parameters.count; i++) {
        error_set(error, "%s%s%s", error->message, i ? ", " : "; it has ",
                  parameters.items[i].name);
    }
    return STATUS_FAILED;
}
