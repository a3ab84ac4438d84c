gram_library(gram_plot gram_io)

# A module, because loading cairo takes longer than most scripts run.
find_path(CAIRO_HEADERS cairo.h PATH_SUFFIXES cairo REQUIRED)
find_library(CAIRO cairo REQUIRED)
add_library(gram_png MODULE png/canvas.c)
target_include_directories(gram_png SYSTEM PRIVATE ${CAIRO_HEADERS})
target_link_libraries(gram_png PRIVATE gram_base ${CAIRO})
target_link_options(gram_png PRIVATE LINKER:--exclude-libs,ALL)
add_dependencies(gram_plot gram_png)
