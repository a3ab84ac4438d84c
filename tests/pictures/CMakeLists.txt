add_test(NAME pictures COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/test_pictures.py
         $<TARGET_FILE:gram>)
# Fontconfig reaches its caches through offsets, which LeakSanitizer cannot follow.
set_tests_properties(pictures PROPERTIES ENVIRONMENT
  LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/font_leaks.txt:print_suppressions=0)
