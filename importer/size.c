#include "importer/size.h"

#include <math.h>

enum { MAX_UNKNOWNS = 12 }; // the product of so many bounds is still finite

Size size_of_variable(Script *script, const char *variable, Bounds bounds) {
    Unknown *unknown = NEW(&script->arena, Unknown);
    *unknown = (Unknown){variable,
                         {fmax(bounds.low, ANY_INTEGER.low), fmin(bounds.high, ANY_INTEGER.high)}};
    return (Size){1, 1, unknown};
}

Size size_of_expression(Script *script, const char *expression, Bounds bounds) {
    return size_of_variable(script, script_define(script, "size", expression), bounds);
}

const char *size_text(Script *script, Size size) {
    bool has_factor = size.factor != 1 || size_is_known(size);
    const char *text =
        has_factor ? SPELL(script, "%" PRId64, max_int(size.factor, -INT64_MAX)) : NULL;
    for (int i = 0; i < size.unknown_count; i++) {
        const char *variable = size.unknowns[i].variable;
        text = text ? SPELL(script, "%s * %s", text, variable) : variable;
    }
    return text;
}

static Bounds either(Bounds a, Bounds b) {
    return (Bounds){fmin(a.low, b.low), fmax(a.high, b.high)};
}

static Bounds scaled(Bounds a, double factor) {
    return (Bounds){fmin(a.low * factor, a.high * factor), fmax(a.low * factor, a.high * factor)};
}

Bounds size_bounds(Size size) {
    Bounds bounds = {(double)size.factor, (double)size.factor};
    for (int i = 0; i < size.unknown_count; i++) {
        Bounds next = size.unknowns[i].bounds;
        bounds = either(scaled(bounds, next.low), scaled(bounds, next.high));
    }
    return bounds;
}

static bool have_same_unknowns(Size a, Size b) {
    bool same = a.unknown_count == b.unknown_count;
    for (int i = 0; same && i < a.unknown_count; i++) {
        same = a.unknowns[i].variable == b.unknowns[i].variable;
    }
    return same;
}

bool size_equals(Size a, Size b) {
    return a.factor == b.factor && have_same_unknowns(a, b);
}

// Whether a + margin <= b, whatever the inputs. Beyond 2^53 bounds are rounded, and prove nothing.
static bool is_below(Size a, Size b, int margin) {
    if (size_is_known(a) && size_is_known(b)) {
        return margin ? a.factor < b.factor : a.factor <= b.factor;
    }
    double gap = size_bounds(b).low - size_bounds(a).high;
    return gap > 0 ||
           (!margin && (size_equals(a, b) || (gap == 0 && fabs(size_bounds(a).high) < 0x1p53)));
}

static Size computed(Script *script, const char *form, Size a, Size b, Bounds bounds) {
    return size_of_expression(
        script, SPELL(script, form, size_text(script, a), size_text(script, b)), bounds);
}

static Size with_factor(Script *script, Size size, bool has_overflowed) {
    if (has_overflowed) {
        REFUSE(script, "an integer needs more than 64 bits");
    }
    return size.factor == 0 ? known(0) : size;
}

Size size_add(Script *script, Size a, Size b) {
    if (size_is(a, 0) || size_is(b, 0)) {
        return size_is(a, 0) ? b : a;
    }
    if (have_same_unknowns(a, b)) {
        bool has_overflowed = __builtin_add_overflow(a.factor, b.factor, &a.factor);
        return with_factor(script, a, has_overflowed);
    }
    Bounds sum = {size_bounds(a).low + size_bounds(b).low,
                  size_bounds(a).high + size_bounds(b).high};
    return b.factor < 0 ? computed(script, "%s - %s", a, size_multiply(script, b, known(-1)), sum)
                        : computed(script, "%s + %s", a, b, sum);
}

Size size_subtract(Script *script, Size a, Size b) {
    return size_add(script, a, size_multiply(script, b, known(-1)));
}

Size size_multiply(Script *script, Size a, Size b) {
    int count = a.unknown_count + b.unknown_count;
    if (count > MAX_UNKNOWNS) {
        return computed(script, "%s * %s", a, b, ANY_INTEGER);
    }
    Unknown *merged = NEW_ARRAY(&script->arena, Unknown, count);
    for (int i = 0, j = 0; i + j < count;) {
        bool takes_a =
            j == b.unknown_count ||
            (i < a.unknown_count && strcmp(a.unknowns[i].variable, b.unknowns[j].variable) < 0);
        merged[i + j] = takes_a ? a.unknowns[i] : b.unknowns[j];
        i += takes_a;
        j += !takes_a;
    }
    Size product = {0, count, merged};
    bool has_overflowed = __builtin_mul_overflow(a.factor, b.factor, &product.factor);
    return with_factor(script, product, has_overflowed);
}

Size size_divide(Script *script, Size a, Size b) {
    if (size_is(b, 0)) {
        REFUSE(script, "an integer is divided by zero");
    }
    if (size_is(b, -1)) {
        return size_multiply(script, a, b);
    }
    Unknown *rest = NEW_ARRAY(&script->arena, Unknown, a.unknown_count);
    int cancelled = 0;
    for (int i = 0; i < a.unknown_count; i++) {
        if (cancelled < b.unknown_count &&
            a.unknowns[i].variable == b.unknowns[cancelled].variable) {
            cancelled++;
        } else {
            rest[i - cancelled] = a.unknowns[i];
        }
    }
    if (cancelled == b.unknown_count && b.factor != -1 &&
        (a.factor % b.factor == 0 || a.unknown_count == cancelled)) {
        return with_factor(script, (Size){a.factor / b.factor, a.unknown_count - cancelled, rest},
                           false);
    }
    Bounds x = size_bounds(a);
    Bounds y = size_bounds(b);
    Bounds quotient = x.low >= 0 && y.low >= 0
                          ? (Bounds){floor(x.low / fmax(y.high, 1)), floor(x.high / fmax(y.low, 1))}
                          : ANY_INTEGER;
    return computed(script, size_is_known(b) ? "(%s) %%/%% %s" : "(%s) %%/%% (%s)", a, b, quotient);
}

Size size_min(Script *script, Size a, Size b) {
    if (is_below(a, b, 0) || is_below(b, a, 0)) {
        return is_below(a, b, 0) ? a : b;
    }
    Bounds x = size_bounds(a);
    Bounds y = size_bounds(b);
    return computed(script, "min(%s, %s)", a, b,
                    (Bounds){fmin(x.low, y.low), fmin(x.high, y.high)});
}

Size size_max(Script *script, Size a, Size b) {
    if (is_below(a, b, 0) || is_below(b, a, 0)) {
        return is_below(a, b, 0) ? b : a;
    }
    Bounds x = size_bounds(a);
    Bounds y = size_bounds(b);
    return computed(script, "max(%s, %s)", a, b,
                    (Bounds){fmax(x.low, y.low), fmax(x.high, y.high)});
}

static const char *comparison(Script *script, Size a, const char *relation, Size b) {
    return SPELL(script, "%s %s %s", size_text(script, a), relation, size_text(script, b));
}

static Size chosen(Script *script, const char *test, Size yes, Size no) {
    if (size_equals(yes, no)) {
        return yes;
    }
    const char *choice =
        SPELL(script, "ifelse(%s, %s, %s)", test, size_text(script, yes), size_text(script, no));
    return size_of_expression(script, choice, either(size_bounds(yes), size_bounds(no)));
}

Size size_if_less(Script *script, Size a, Size b, Size yes, Size no) {
    return is_below(a, b, 1)   ? yes
           : is_below(b, a, 0) ? no
                               : chosen(script, comparison(script, a, "<", b), yes, no);
}

static bool must_differ(Size a, Size b) {
    return is_below(a, b, 1) || is_below(b, a, 1);
}

Size size_if_equal(Script *script, Size a, Size b, Size yes, Size no) {
    return size_equals(a, b)   ? yes
           : must_differ(a, b) ? no
                               : chosen(script, comparison(script, a, "==", b), yes, no);
}

static void require(Script *script, const char *condition, bool must_fail) {
    if (must_fail) {
        REFUSE(script, "its sizes or axes do not fit: it needs %s", condition);
    }
    script_do(script, SPELL(script, "assert(%s)", condition));
}

void size_require_equal(Script *script, Size a, Size b) {
    if (!size_equals(a, b)) {
        require(script, comparison(script, a, "==", b), must_differ(a, b));
    }
}

void size_require_at_most(Script *script, Size a, Size b) {
    if (!is_below(a, b, 0)) {
        require(script, comparison(script, a, "<=", b), is_below(b, a, 1));
    }
}
