#ifndef GRAM_BASE_MEMORY_LIMIT_H
#define GRAM_BASE_MEMORY_LIMIT_H

#include <stddef.h>

size_t buffer_limit(void); // what buffer_set_limit last set, or the machine's memory

#endif
