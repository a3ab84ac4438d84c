// printf, strtod and letter case follow the locale, which a host program may have set. So each
// thread that works for Gram does it in the C locale.
#ifndef GRAM_BASE_C_LOCALE_H
#define GRAM_BASE_C_LOCALE_H

#include <locale.h>

// Gives the thread's previous locale, for uselocale. The C locale is built in, and needs no
// freeing.
static inline locale_t c_locale_enter(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

#endif
