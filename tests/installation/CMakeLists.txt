set(script ${CMAKE_CURRENT_SOURCE_DIR}/test_installation.py ${PROJECT_BINARY_DIR})
add_python_test(installation/wheel ${script} Wheel)

find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
add_test(NAME installation/prefix COMMAND Python3::Interpreter ${script} Prefix)
add_test(NAME installation/deb COMMAND Python3::Interpreter ${script} Deb)
if(GRAM_SANITIZE) # only a sanitized program could link to this libgram
  set_tests_properties(installation/prefix PROPERTIES DISABLED ON)
endif()
if(GRAM_SANITIZE OR NOT DPKG_SHLIBDEPS)
  set_tests_properties(installation/deb PROPERTIES DISABLED ON)
endif()

add_library(embed OBJECT EXCLUDE_FROM_ALL embed.c) # for clang-tidy
target_include_directories(embed PRIVATE ${PROJECT_SOURCE_DIR}/include)
