# Finite differences call each function many times, so these run in fewer modes than the rest.
add_cases(gradient "" gradient)
add_cases(gradient_unoptimized -O0 gradient)
add_cases(gradient_opencl "" --device opencl gradient)
add_cases(gradient_sparse "" gradient)
set_property(TEST cases/gradient_sparse APPEND PROPERTY ENVIRONMENT GRAM_STORAGE=sparse)
