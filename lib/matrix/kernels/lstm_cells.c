#include "lib/matrix/kernels/lstm_cells.h"

#include "lib/matrix/kernels/elementary.h"

enum { INPUT, FORGET, OUTPUT, CANDIDATE, GATES };

// The functions work on whole registers, so that a unit's value does not depend on its place.
ALWAYS_INLINE Vector sigmoid_of(Vector x) {
    real cells[LANES];
    *(Vector *)cells = x;
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) {
        cells[lane] = 1 / (1 + exp(-cells[lane]));
    }
    return *(Vector *)cells;
}

ALWAYS_INLINE Vector tanh_of(Vector x) {
    real cells[LANES];
    *(Vector *)cells = x;
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) {
        cells[lane] = tanh(cells[lane]);
    }
    return *(Vector *)cells;
}

// Up to a register of units, in arrays that hold one or more blocks of `units`.
typedef struct Units {
    int64_t first, units;
    int count;
} Units;

ALWAYS_INLINE Vector load(const void *cells, int block, Units at) {
    return vector_load_first((const real *)cells + block * at.units + at.first, at.count);
}

ALWAYS_INLINE void store(void *cells, int block, Units at, Vector vector) {
    vector_store_first((real *)cells + block * at.units + at.first, vector, at.count);
}

static void advance(const LstmAdvance *step, int64_t units) {
    const LstmAdvance s = *step;
    for (int64_t first = 0; first < units; first += LANES) {
        Units at = {first, units, (int)min_int(units - first, LANES)};
        Vector gates[GATES];
        UNROLLED for (int gate = 0; gate < GATES; gate++) {
            Vector sum =
                load(s.gates, gate, at) + load(s.input_share, gate, at) + load(s.bias, gate, at);
            gates[gate] = gate == CANDIDATE ? tanh_of(sum) : sigmoid_of(sum);
            store(s.gates, gate, at, gates[gate]);
        }
        store(s.c, 0, at,
              gates[FORGET] * load(s.previous_c, 0, at) + gates[INPUT] * gates[CANDIDATE]);
    }
    // In a loop of its own, so that no tanh waits for another.
    for (int64_t first = 0; first < units; first += LANES) {
        Units at = {first, units, (int)min_int(units - first, LANES)};
        store(s.out, 0, at, tanh_of(load(s.c, 0, at)) * load(s.gates, OUTPUT, at));
    }
}

static void retreat(const LstmRetreat *step, int64_t units) {
    const LstmRetreat s = *step;
    for (int64_t first = 0; first < units; first += LANES) {
        Units at = {first, units, (int)min_int(units - first, LANES)};
        // The step before this one lies just below, against the processor's own prefetching.
        UNROLLED for (int gate = 0; gate < GATES; gate++) {
            __builtin_prefetch((real *)s.dgates + (gate - GATES) * units + first, 1, 2);
        }
        Vector squashed = tanh_of(load(s.c, 0, at));
        Vector input = load(s.gates, INPUT, at);
        Vector forget = load(s.gates, FORGET, at);
        Vector output = load(s.gates, OUTPUT, at);
        Vector candidate = load(s.gates, CANDIDATE, at);
        Vector dout = load(s.dout, 0, at);
        if (s.dout_of_caller) {
            dout += load(s.dout_of_caller, 0, at);
        }
        Vector dc = load(s.dc, 0, at) + dout * output * (1 - squashed * squashed);
        store(s.dgates, INPUT, at, dc * candidate * (input * (1 - input)));
        store(s.dgates, FORGET, at, dc * load(s.previous_c, 0, at) * (forget * (1 - forget)));
        store(s.dgates, OUTPUT, at, dout * squashed * (output * (1 - output)));
        store(s.dgates, CANDIDATE, at, dc * input * (1 - candidate * candidate));
        store(s.dc, 0, at, dc * forget);
    }
}

const LstmKernels VARIANT(lstm_kernels) = {advance, retreat};
