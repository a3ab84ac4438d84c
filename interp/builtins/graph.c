// The graph searches that no product of matrices does quickly.
#include "lib/table/graph.h"

#include "interp/builtins/builtins.h"

static Status run_component_labels(Call *call) {
    return label_components(call->arguments[0].matrix, matrix_result(call, 0), call->error);
}

static Status run_path_lengths(Call *call) {
    return find_path_lengths(call->arguments[0].matrix, call->arguments[1].integer,
                             matrix_result(call, 0), call->error);
}

const Builtin graph_builtins[] = {
    {"componentLabels", "matrix G",
     "For each vertex, the largest that it is connected with. `G[i, j]` is not 0 for an edge, "
     "whose direction is ignored.",
     RETURNS_MATRIX, run_component_labels, READS_ON_HOST},
    {"pathLengths", "matrix G, int source",
     "The length of the shortest path to each vertex, or infinity. `G[i, j]` is the length of the "
     "edge from i to j, or 0 for none.",
     RETURNS_MATRIX, run_path_lengths, READS_ON_HOST},
    {0},
};
