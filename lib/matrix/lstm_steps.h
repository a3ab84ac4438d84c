// An LSTM's recurrence on the CPU. Sequences are independent, so each thread takes some through
// all their steps without waiting for the others, and the recurrent weights are packed only once.
#ifndef GRAM_MATRIX_LSTM_STEPS_H
#define GRAM_MATRIX_LSTM_STEPS_H

#include "lib/matrix/lstm.h"

// Whether the recurrent weights are few enough for each thread to pass over all of them.
bool lstm_steps_suit(const Lstm *lstm);

// The shapes have been checked. `stacks` are the caches with each step's N rows below the previous
// step's. The caller releases what these give, even after a failure.

// `projected`, N x 4TM, is the inputs' share of the gates. `stacks` may be NULL.
Status lstm_steps_forward(const Lstm *lstm, Matrix *projected, Matrix *results[2], Matrix **stacks,
                          Error *error);

// The gradients of the gates before activation, N x 4TM, and of the initial output and cell state;
// and the output that each step started from, N x TM.
enum { UNWOUND_GATES, UNWOUND_DOUT0, UNWOUND_DC0, UNWOUND_PREVIOUS, UNWOUND_COUNT };
Status lstm_steps_backward(const Lstm *lstm, Matrix *dout, Matrix *dc, Matrix *const *stacks,
                           Matrix *unwound[UNWOUND_COUNT], Error *error);

#endif
