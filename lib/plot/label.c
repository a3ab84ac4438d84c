#include "lib/plot/label.h"

#include "lib/frame/unicode.h"

enum { ELLIPSIS = 0x2026, REPLACEMENT = 0xfffd };

static uint32_t printable(uint32_t code) {
    if (code == '\t' || code == '\n' || code == '\r') {
        return ' ';
    }
    bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
    bool is_character = code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) &&
                        (code < 0xfdd0 || code > 0xfdef) && (code & 0xfffe) != 0xfffe;
    return is_character && !is_control ? code : REPLACEMENT;
}

Label label_of(const char *text, int room) {
    Label label = {0};
    Span rest = {text, text + strlen(text)};
    room = (int)min_int(room, MAX_LABEL_LETTERS);
    for (char *out = label.chars; rest.begin < rest.end && label.letters < room;) {
        uint32_t code = printable(unicode_take(&rest));
        bool is_cut = ++label.letters == room && rest.begin < rest.end;
        out += unicode_encode(is_cut ? ELLIPSIS : code, out);
    }
    return label;
}
