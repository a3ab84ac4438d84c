#include "interp/training/callback.h"

#include <string.h>

static const struct {
    const char *option, *offers[OFFER_COUNT], *offers_in_words, *results_in_words;
    int result_count;
} duties[] = {
    [DUTY_UPDATE] = {"upd",
                     {"model", "hyperparams", "features", "labels"},
                     "model, hyperparams, features and labels",
                     "one list, of gradients",
                     1},
    [DUTY_AGGREGATE] = {"agg",
                        {"model", "hyperparams", "gradients", ""},
                        "model, hyperparams and gradients",
                        "one list, the new model",
                        1},
    [DUTY_VALIDATE] = {"val",
                       {"model", "hyperparams", "val_features", "val_labels"},
                       "model, hyperparams, val_features and val_labels",
                       "two numbers, the loss and the accuracy",
                       2},
};

static const List no_more_arguments;

static Status place_offers(Duty duty, Callback *callback, Error *error) {
    const Function *function = callback->invocation.function;
    memset(callback->places, -1, sizeof callback->places);
    for (int i = 0; i < function->parameters.count; i++) {
        const Parameter *parameter = &function->parameters.items[i];
        int offer = 0;
        while (offer < OFFER_COUNT && strcmp(duties[duty].offers[offer], parameter->name) != 0) {
            offer++;
        }
        if (offer < OFFER_COUNT) {
            callback->places[offer] = i;
        } else if (!parameter->fallback) {
            return FAIL(error, "paramserv has no '%s' for %s: it gives the %s function %s, by name",
                        parameter->name, function->name, duties[duty].option,
                        duties[duty].offers_in_words);
        }
    }
    return STATUS_OK;
}

Status callback_open(Call *call, Duty duty, Value name, Callback *callback) {
    TRY(invocation_find(call, name, &no_more_arguments, &callback->invocation));
    const Function *function = callback->invocation.function;
    if (function->results.count != duties[duty].result_count ||
        (duty != DUTY_VALIDATE && function->results.items[0].type != TYPE_LIST)) {
        return FAIL(call->error, "%s, the %s function of paramserv, must return %s", function->name,
                    duties[duty].option, duties[duty].results_in_words);
    }
    return place_offers(duty, callback, call->error);
}

Status callback_run(Call *call, Callback *callback, Value offers[OFFER_COUNT], Value *result) {
    Invocation *invocation = &callback->invocation;
    for (int i = 0; i < OFFER_COUNT; i++) {
        if (callback->places[i] >= 0) {
            invocation->arguments[callback->places[i]] = offers[i];
        } else {
            value_release(offers[i]);
        }
    }
    Status status = invocation_bind(call, &no_more_arguments, invocation);
    status = status == STATUS_OK ? invocation_run(call, invocation, 1) : status;
    // A worker's promises must go before its Vm does.
    for (int i = 0; i < invocation->function->parameters.count; i++) {
        value_release(value_take(&invocation->arguments[i]));
    }
    value_put(result, value_take(invocation->results));
    return status;
}
