// The module that draws with cairo.
#ifndef GRAM_PLOT_PNG_H
#define GRAM_PLOT_PNG_H

#include "lib/plot/canvas.h"

typedef Status Drawing(const void *subject, Canvas *canvas, Error *error);

// Each adds a PNG file to `out`.
typedef struct PngModule {
    Status (*render)(Metrics metrics, Drawing *draw, const void *subject, Text *out, Error *error);
    Status (*encode)(const Raster *raster, Text *out, Error *error);
} PngModule;

Status png_module_load(const PngModule **module, Error *error);

#endif
