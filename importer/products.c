// Matrix products.
#include "importer/operators.h"

static Sizes leading(const Sizes *shape, int left_out) {
    Sizes sizes = *shape;
    sizes.rank = (int)max_int(sizes.rank - left_out, 0);
    return sizes;
}

static Sizes followed_by(Script *script, Sizes sizes, Size rows, Size cols) {
    sizes_append(script, &sizes, rows);
    sizes_append(script, &sizes, cols);
    return sizes;
}

// The stack of a factor's matrices, with one for each index of the batch.
static const char *stack_of(Script *script, const Tensor *factor, const Sizes *batch, Size rows,
                            Size cols) {
    Sizes own = followed_by(script, leading(&factor->shape, 2), rows, cols);
    Sizes shape = followed_by(script, *batch, rows, cols);
    Tensor stack = tensor_reshaped(script, factor, &own);
    stack = expand(script, &stack, &shape);
    return tensor_split(script, &stack, shape.rank - 1);
}

// As in NumPy: a vector is a row on the left and a column on the right, and adds no axis.
static Tensor product(Script *script, const Tensor *a, const Tensor *b) {
    int a_rank = a->shape.rank;
    int b_rank = b->shape.rank;
    size_require_at_most(script, known(1), known(min_int(a_rank, b_rank)));
    Size rows = a_rank > 1 ? a->shape.at[a_rank - 2] : known(1);
    Size inner = b->shape.at[max_int(b_rank - 2, 0)];
    Size cols = b_rank > 1 ? b->shape.at[b_rank - 1] : known(1);
    size_require_equal(script, a->shape.at[a_rank - 1], inner);
    Sizes a_batch = leading(&a->shape, 2);
    Sizes b_batch = leading(&b->shape, 2);
    Sizes shape = broadcast_shape(script, &a_batch, &b_batch);
    Size batches = sizes_product(script, &shape, 0, MAX_AXES);
    const char *matrix = stack_of(script, a, &shape, rows, inner);
    if (size_is(sizes_product(script, &b_batch, 0, MAX_AXES), 1)) {
        matrix = DEFINE(script, "%s %%*%% %s", matrix, tensor_matrix(script, b, inner, cols));
    } else if (size_is(batches, 0)) {
        matrix = DEFINE(script, "matrix(0, rows=0, cols=%s)", size_text(script, cols));
    } else {
        matrix = DEFINE(script, "batchProduct(%s, %s, %s)", matrix,
                        stack_of(script, b, &shape, inner, cols), size_text(script, batches));
    }
    if (a_rank > 1) {
        sizes_append(script, &shape, rows);
    }
    if (b_rank > 1) {
        sizes_append(script, &shape, cols);
    }
    return tensor_of_matrix(script, a->type, &shape, matrix, size_multiply(script, batches, rows),
                            cols);
}

static Tensor translate_matmul(Node *node) {
    return product(node->script, &node->inputs[0], &node->inputs[1]);
}

static Tensor factor_of(const Node *node, int input, const char *transposes) {
    const Tensor *factor = &node->inputs[input];
    int rank = factor->shape.rank;
    int axes[MAX_AXES];
    for (int i = 0; i < rank; i++) {
        axes[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
    }
    return rank > 1 && node_int(node, transposes, 0) ? permuted(node->script, factor, axes)
                                                     : *factor;
}

static Tensor scaled(Script *script, Tensor x, double factor) {
    return factor == 1
               ? x
               : APPLY(script, x.type, SPELL(script, "%s * $1", script_number(script, factor)), x);
}

static Tensor translate_gemm(Node *node) {
    Script *script = node->script;
    Tensor a = factor_of(node, 0, "transA");
    Tensor b = factor_of(node, 1, "transB");
    Tensor y = scaled(script, product(script, &a, &b), node_float(node, "alpha", 1));
    double beta = node_float(node, "beta", 1);
    return node_input(node, 2) && beta != 0
               ? APPLY(script, y.type, "$1 + $2", y, scaled(script, node->inputs[2], beta))
               : y;
}

const Operator product_operators[] = {
    {"MatMul", translate_matmul, 2, .flags = MAY_OVERFLOW},
    {"Gemm", translate_gemm, 2, "alpha beta transA transB", .flags = MAY_OVERFLOW},
    {0},
};
