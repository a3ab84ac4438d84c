// Where the DML libraries are, wherever Gram itself was put.
#ifndef GRAM_INTERP_API_INSTALLATION_H
#define GRAM_INTERP_API_INSTALLATION_H

// The `given` folders, which may be NULL, then those of GRAM_PATH, then the standard library, and
// NULL. It is one block for memory_free, or NULL if memory runs out.
const char **library_folders_new(const char *const *given);

#endif
