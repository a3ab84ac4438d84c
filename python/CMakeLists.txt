find_package(Python3 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python3_FOUND AND SKBUILD)
  message(FATAL_ERROR "The Python package needs Python's headers")
elseif(NOT Python3_FOUND OR GRAM_SANITIZE) # Python cannot load a sanitized module
  message(STATUS "The Python package is left out: it needs Python's headers and no sanitizer")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
Python3_add_library(gram_python MODULE WITH_SOABI ${sources})
target_link_libraries(gram_python PRIVATE libgram)
target_link_options(gram_python PRIVATE LINKER:--exclude-libs,ALL)

# With PYTHONPATH=BUILD/python, the package can be imported without being installed.
set(package ${CMAKE_CURRENT_BINARY_DIR}/gram)
set_target_properties(gram_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS gram/*.*)
file(MAKE_DIRECTORY ${package})
foreach(file ${files} ${PROJECT_SOURCE_DIR}/stdlib)
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()
