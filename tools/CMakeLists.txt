add_executable(builtins_page builtins_page.c)
target_link_libraries(builtins_page libgram)

add_executable(library_page library_page.c)
target_link_libraries(library_page gram_lang)
