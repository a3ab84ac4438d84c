// Values in packets, for sending to other ranks.
#ifndef GRAM_INTERP_DISTRIBUTED_PACKING_H
#define GRAM_INTERP_DISTRIBUTED_PACKING_H

#include "interp/value.h"
#include "lib/dist/packet.h"

// Any value that a script can hold, or nothing. The caller releases *value even after a failure.
Status pack_value(Text *packet, Value value, Error *error);
Status unpack_value(Span *packet, Value *value, Error *error);

// How `after` differs from `before`: a dense matrix or a list, some of whose cells or entries have
// been assigned. The second repeats those assignments in a value that has no other owner.
Status pack_changes(Text *packet, Value before, Value after, Error *error);
Status unpack_changes(Span *packet, Value *target, Error *error);

#endif
