// What the readers and writers of frames in text and in CSV share.
#ifndef GRAM_IO_FRAME_TEXT_H
#define GRAM_IO_FRAME_TEXT_H

#include "lib/io/description.h"

// The two lines of a transform's metadata, in CSV.
#define IMPUTED_MARK "#Meta\xC2\xB7MV"
#define DISTINCT_MARK "#Meta\xC2\xB7ND"

// An empty frame with the types of `schema`. Its strings are null, and its other cells zero.
Status frame_from_schema(const Description *description, Shape shape, Frame **result, Error *error);

bool frame_has_metadata(const Frame *frame);

typedef enum Metadata { METADATA_IMPUTED, METADATA_DISTINCT } Metadata;

Span field_spell_metadata(const FrameField *field, Metadata which, Spelling *room);
Status field_read_metadata(FrameField *field, Metadata which, Span text, Error *error);

#endif
