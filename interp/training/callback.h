// The script's functions that paramserv calls. Their parameters' names say what they are given.
#ifndef GRAM_INTERP_TRAINING_CALLBACK_H
#define GRAM_INTERP_TRAINING_CALLBACK_H

#include "interp/builtins/invocation.h"

typedef enum Duty { DUTY_UPDATE, DUTY_AGGREGATE, DUTY_VALIDATE } Duty;

// What a function may ask for: the model, the hyperparameters, and features and labels or
// gradients.
enum { OFFER_COUNT = 4 };

// For one thread at a time. A zeroed one is empty.
typedef struct Callback {
    Invocation invocation;
    int places[OFFER_COUNT]; // the parameter for each offer, or -1
} Callback;

// Finds the function, and checks that it suits its duty.
Status callback_open(Call *call, Duty duty, Value name, Callback *callback);

// Takes over the offers, and replaces *result by the function's first.
Status callback_run(Call *call, Callback *callback, Value offers[OFFER_COUNT], Value *result);

#endif
