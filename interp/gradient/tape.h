// The record of a forward pass, and the backward pass over it.
#ifndef GRAM_INTERP_GRADIENT_TAPE_H
#define GRAM_INTERP_GRADIENT_TAPE_H

#include "interp/gradient/trace.h"

typedef struct Record Record;

// A value that an instruction read or made. It is the mark of a traced one.
typedef struct Node {
    Type type;
    Shape shape;    // 1x1 for a scalar, and 0x0 for an omitted argument
    Value value;    // nothing unless it has keepers; or with them, if its producer will run again
    Value gradient; // nothing, for zero
    int keepers;
    Record *producer; // NULL for a parameter or a constant
} Node;

typedef struct Link {
    Node *node;
    bool is_traced; // a gradient passes through it
    bool is_kept;   // the backward pass reads the value
} Link;

typedef struct Tape {
    Tracer tracer;
    Vm *vm;
    Record *last;
    struct Terms *terms;            // scratch space, made on first need
    struct Derivative *derivatives; // those looked up in the library so far
} Tape;

typedef struct Rule {
    // Before the instruction runs, sets `is_kept` and clears `is_traced` in the record's links.
    Status (*plan)(Tape *tape, Record *record, const Call *call);
    // Adds to the gradients of the traced operands. At least one result has a gradient.
    Status (*backward)(Tape *tape, Record *record);
} Rule;

struct Record {
    Record *previous;
    const Instruction *instruction; // for a stand-in, the one that it stood in for
    const Rule *rule;
    CellStep step; // of a lone cell function
    bool is_cheap; // running it again is better than keeping a large result
    int operand_count, result_count;
    Link *results;
    Link operands[];
};

// While `tracer` is the VM's, the tape records.
Tape tape_new(Vm *vm);
void tape_free(Tape *tape);

// Traces a double or a matrix, in place. Its node lasts as long as the tape.
Status tape_add_parameter(Tape *tape, Value *value);

// Gives the parameters their gradients, and frees the rest as it goes. `loss` is one traced number.
Status tape_backward(Tape *tape, Value loss);

// Hands over a node's gradient, which may be zeros.
Status tape_take_gradient(Tape *tape, Node *node, Value *gradient);

// For rules. A kept value; taking it ends the link's claim, so the last taker may overwrite it.
Status tape_share(Tape *tape, const Link *link, Value *value);
Status tape_take(Tape *tape, Link *link, Value *value);

// Adds to a node's gradient, and takes over *gradient.
Status tape_accumulate(Tape *tape, Node *node, Value *gradient);

// Runs an instruction of one result, or as many as it says. Always takes over the arguments.
Status run_detached(Vm *vm, Instruction instruction, Value *arguments, int count, Value *results);
Status fill_matrix(Vm *vm, Shape shape, double cell, Value *result);

#endif
