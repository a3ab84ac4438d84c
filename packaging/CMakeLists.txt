# What is installed, in three components: `system` for make install and the .deb, `wheel` for pip,
# and `bundle` for make dist. Each holds a home folder with the program, lib/ and stdlib/.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(root ${PROJECT_SOURCE_DIR})
set(front_pages ${root}/README.md ${root}/CHANGELOG.md ${root}/CONTRIBUTING.md ${root}/LICENSE)

function(find_modules folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    if(type STREQUAL MODULE_LIBRARY)
      list(APPEND modules ${target})
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  list(FILTER children EXCLUDE REGEX "/(python|tests)$")
  foreach(child ${children})
    find_modules(${child})
  endforeach()
  set(modules ${modules} PARENT_SCOPE)
endfunction()
find_modules(${root})
add_dependencies(gram ${modules})

# install_home(HOME EXAMPLES OPTION...)
function(install_home home examples)
  install(TARGETS gram DESTINATION ${home} ${ARGN})
  install(TARGETS ${modules} DESTINATION ${home}/lib ${ARGN})
  install(DIRECTORY ${root}/stdlib DESTINATION ${home} ${ARGN})
  install(DIRECTORY ${root}/scripts ${root}/data DESTINATION ${examples} ${ARGN})
endfunction()

# ---- wheel ----

if(TARGET gram_python)
  set(wheel COMPONENT wheel EXCLUDE_FROM_ALL)
  install_home(gram gram/examples ${wheel})
  install(TARGETS gram_python DESTINATION gram ${wheel})
  install(DIRECTORY ${root}/python/gram DESTINATION . ${wheel} PATTERN __pycache__ EXCLUDE)
  install(FILES ${root}/python/kernel.json ${wheel}
          DESTINATION $<IF:$<BOOL:${SKBUILD}>,${SKBUILD_DATA_DIR},data>/share/jupyter/kernels/gram)
endif()

# ---- bundle: one folder that can be moved, and can test and time itself on a GPU ----

set(bundle COMPONENT bundle EXCLUDE_FROM_ALL)
set(programs dgemm)
if(TARGET test_cases)
  get_directory_property(gpu_targets DIRECTORY ${root}/tests/gpu BUILDSYSTEM_TARGETS)
  list(FILTER gpu_targets INCLUDE REGEX ^test_)
  list(APPEND programs ${gpu_targets})
endif()
install_home(. . ${bundle})
install(TARGETS ${programs} DESTINATION . ${bundle})
install(FILES ${front_pages} DESTINATION . ${bundle})
install(DIRECTORY ${root}/bench ${root}/docs ${root}/tests DESTINATION . USE_SOURCE_PERMISSIONS
        ${bundle} REGEX "/(unit|__pycache__|CMakeLists\\.txt|[^/]*\\.[ch])$" EXCLUDE)
add_custom_target(dist DEPENDS gram ${programs} VERBATIM COMMAND ${root}/tools/make-dist
                  ${PROJECT_BINARY_DIR} gram-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})

# ---- system ----

# The pool's threads outlive every interpreter, so the library is never unloaded.
add_library(gram_shared SHARED libgram.map)
target_sources(gram_shared PRIVATE $<TARGET_OBJECTS:libgram>)
target_link_libraries(gram_shared PRIVATE libgram)
target_link_options(gram_shared PRIVATE LINKER:-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libgram.map)
set_target_properties(gram_shared PROPERTIES
  OUTPUT_NAME gram EXPORT_NAME gram LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH $ORIGIN/gram/lib)

add_custom_command(OUTPUT gram.1 DEPENDS gram gram.1.in manual.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -D GRAM=$<TARGET_FILE:gram> -D VERSION=${PROJECT_VERSION}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/manual.cmake)
add_custom_target(installable ALL DEPENDS gram gram_shared gram.1)

# Every path between installed files is relative, so the prefix can be chosen late, or moved.
set(lib ${CMAKE_INSTALL_LIBDIR})
set(share ${CMAKE_INSTALL_DATADIR})
set(built ${CMAKE_CURRENT_BINARY_DIR})
file(RELATIVE_PATH program /${CMAKE_INSTALL_BINDIR} /${lib}/gram/gram)
file(RELATIVE_PATH headers /${lib}/pkgconfig /${CMAKE_INSTALL_INCLUDEDIR})
file(CREATE_LINK ${program} ${built}/gram SYMBOLIC)
configure_file(gram.pc.in gram.pc @ONLY)
write_basic_package_version_file(GramConfigVersion.cmake COMPATIBILITY SameMinorVersion)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME system)
install_home(${lib}/gram ${share}/gram)
install(FILES ${built}/gram TYPE BIN)
install(TARGETS gram_shared EXPORT GramConfig INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${root}/include/gram.h TYPE INCLUDE)
install(EXPORT GramConfig NAMESPACE Gram:: DESTINATION ${lib}/cmake/Gram)
install(FILES ${built}/GramConfigVersion.cmake DESTINATION ${lib}/cmake/Gram)
install(FILES ${built}/gram.pc DESTINATION ${lib}/pkgconfig)
install(FILES ${built}/gram.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash DESTINATION ${share}/bash-completion/completions RENAME gram)
install(DIRECTORY ${root}/editors/vim/ DESTINATION ${share}/vim/vimfiles)
install(DIRECTORY ${root}/editors/vscode DESTINATION ${share}/gram/editors)
install(DIRECTORY ${root}/docs DESTINATION ${share}/doc/gram)
install(FILES ${front_pages} DESTINATION ${share}/doc/gram)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME gram)
set(CPACK_PACKAGE_CONTACT "The Gram project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "fast interpreter for DML, an R-like matrix language")
set(CPACK_PACKAGE_DESCRIPTION "Gram runs the scripts of Apache SystemDS on the CPU or a GPU.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION math)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/triggers)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS fonts-dejavu-core)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openmpi-bin, ocl-icd-libopencl1, libclblast1")
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/cpack.cmake)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libopenblas0, liblapacke") # opened by name
include(CPack)
