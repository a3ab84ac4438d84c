gram_library(gram_importer gram_lang gram_onnx)
