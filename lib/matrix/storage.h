// A reference-counted run of bytes that may be valid on the host, on a device, or on both.
// Location belongs to the storage and not to the matrix, so every view shares one upload.
#ifndef GRAM_MATRIX_STORAGE_H
#define GRAM_MATRIX_STORAGE_H

#include "lib/base/error.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct Storage Storage;

// What a device keeps about a storage. lib/gpu extends it; these are all that the host needs.
typedef struct Replica {
    Status (*download)(Storage *storage, Error *error); // makes the host's copy valid
    void (*release)(Storage *storage);                  // frees the replica and unsets it
    bool is_promise; // no device: the CPU has put off computing the storage, see lib/deferred
} Replica;

struct Storage {
    atomic_int references;
    atomic_bool host_valid;
    bool host_inline; // the bytes are not freed apart: they follow this header, or are borrowed
    bool is_loan;     // they are another's, and several threads write their own parts in place
    size_t bytes;
    void *host;               // NULL until the host needs a storage that was made on a device
    Replica *_Atomic replica; // NULL unless a device has seen this storage
};

typedef enum Contents {
    CONTENTS_UNSET,
    CONTENTS_ZERO,
    CONTENTS_ON_DEVICE, // no host memory yet; the caller attaches the replica
} Contents;

Storage *storage_new(size_t count, size_t size, Contents contents); // NULL if out of memory
void storage_release(Storage *storage);                             // accepts NULL
void storage_drop_host(Storage *storage);                           // a device has overwritten it

static inline Storage *storage_retain(Storage *storage) {
    atomic_fetch_add_explicit(&storage->references, 1, memory_order_relaxed);
    return storage;
}

static inline Status storage_to_host(Storage *storage, Error *error) {
    return storage->host_valid ? STATUS_OK : storage->replica->download(storage, error);
}

static inline bool storage_is_promised(const Storage *storage) {
    return !storage->host_valid && storage->replica->is_promise;
}

// Drops one reference and says whether it was the last. A sole owner races with nobody, so it
// skips the locked instruction.
static inline bool drop_reference(atomic_int *references) {
    return atomic_load_explicit(references, memory_order_acquire) == 1 ||
           atomic_fetch_sub_explicit(references, 1, memory_order_acq_rel) == 1;
}

#endif
