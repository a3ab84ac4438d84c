# add_page_test(NAME PAGE COMMAND...) checks that a generated page is what the command prints.
function(add_page_test name page)
  add_test(NAME docs/${name} COMMAND sh -c "\"$@\" | diff -u \"$0\" -" ${page} ${ARGN}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

add_page_test(builtins docs/builtins.md $<TARGET_FILE:builtins_page>)
add_page_test(chart docs/speed.svg ${Python3_EXECUTABLE} tools/speed_chart.py)
add_test(NAME docs/library COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/library_pages.sh
         $<TARGET_FILE:library_page> WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME docs/links COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/links.py)

set(examples -B ${CMAKE_CURRENT_SOURCE_DIR}/examples.py ${PROJECT_BINARY_DIR})
add_test(NAME docs/examples COMMAND Python3::Interpreter ${examples})
set_tests_properties(docs/examples PROPERTIES ENVIRONMENT "${GPU_TEST_ENVIRONMENT}")
add_python_test(docs/python_examples ${examples} python)
add_test(NAME docs/c_examples COMMAND Python3::Interpreter ${examples} c)
# Only a sanitized program could link to a sanitized libgram.
set_tests_properties(docs/c_examples PROPERTIES ENVIRONMENT CC=${CMAKE_C_COMPILER}
                                                DISABLED ${GRAM_SANITIZE})
