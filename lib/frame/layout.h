// Picking, joining and changing the cells of frames. Regions have been checked against the shape.
#ifndef GRAM_FRAME_LAYOUT_H
#define GRAM_FRAME_LAYOUT_H

#include "lib/frame/frame.h"
#include "lib/matrix/operation.h"
#include "lib/table/rearrange.h"

Frame *frame_slice(const Frame *frame, Region region, Error *error); // shares whole columns

// These claim the region's columns. Cells take the type of the column that they enter.
Status frame_assign(Frame **frame, Region region, const Frame *part, Error *error);
Status frame_fill(Frame **frame, Region region, Datum datum, Error *error);

// As frame_stack of `frame` and the parts, in its columns' spare room. Declines unless the frame
// has one owner and no type changes. A failure spoils it.
Status frame_append(Frame *frame, Frame *const *parts, int count, Error *error);

// Side by side. If a name occurs twice, all names return to the default.
Frame *frame_join(Frame *const *parts, int count, Error *error);

// Null, zero, NaN, false and the string 0 are empty.
Frame *frame_remove_empty(const Frame *frame, Removal removal, Error *error);

#endif
