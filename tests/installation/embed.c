// A user's program: it needs the header, the library, the standard library and a module.
#include <gram.h>

int main(void) {
    Gram *gram = gram_new(&(GramOptions){0});
    bool succeeds = gram && gram_run_text(gram, "embed",
                                          "source('nn/layers/relu.dml') as relu\n"
                                          "print(sum(relu::forward(seq(-3, 3))))\n"
                                          "hist(1, file='embedded.png')");
    fputs(gram ? gram_error(gram) : "", stderr);
    gram_free(gram);
    return !succeeds;
}
