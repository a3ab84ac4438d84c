// The subcommand `gram onnx`.
#ifndef GRAM_CLI_ONNX_H
#define GRAM_CLI_ONNX_H

#define ONNX_USAGE "gram onnx import MODEL.onnx -o FOLDER"

// `words` follow "onnx", and end with NULL. Gives the exit status.
int run_onnx_command(char **words);

#endif
