// A long short-term memory layer over N sequences of T steps, with D features and M hidden units.
#ifndef GRAM_MATRIX_LSTM_H
#define GRAM_MATRIX_LSTM_H

#include "lib/matrix/composer.h"

// All are borrowed.
typedef struct Lstm {
    Matrix *x;        // N x TD
    Matrix *weights;  // (D + M) x 4M; the gates are input, forget, output and candidate
    Matrix *bias;     // 1 x 4M
    Matrix *out, *c;  // N x M: the state before the first step
    bool gives_steps; // the output is every step's, N x TM, and not only the last one's
    bool skips_dx;    // nobody wants the gradient of x, so it may be left empty
} Lstm;

// Row t of a cache is step t's output, cell state or activated gates, flattened by row.
enum { LSTM_CACHE_OUT, LSTM_CACHE_C, LSTM_CACHE_GATES, LSTM_CACHES };

// The caller releases the results, even after a failure.

// The results are the output and the last cell state. `caches` may be NULL.
Status lstm_forward(Composer *composer, const Lstm *lstm, Matrix *results[2], Matrix **caches);

// Borrows the gradients of those two results, and the caches, without which it runs the layer
// again. Gives the gradients of the Lstm's five matrices.
Status lstm_backward(Composer *composer, const Lstm *lstm, Matrix *dout, Matrix *dc,
                     Matrix *const *caches, Matrix *gradients[5]);

#endif
