# The cases of stdlib/builtin. They run whole algorithms, so they run in fewer modes than the rest.
add_cases(library "" library)
add_cases(library_unoptimized -O0 library)
add_cases(library_sparse "" library)
set_property(TEST cases/library_sparse APPEND PROPERTY ENVIRONMENT GRAM_STORAGE=sparse)
