# Finite differences call each function many times, so these run in fewer modes than the rest.
add_cases(gradient "" gradient)
add_cases(gradient_unoptimized -O0 gradient)
add_cases(gradient_sparse "" gradient)
set_property(TEST cases/gradient_sparse APPEND PROPERTY ENVIRONMENT GRAM_STORAGE=sparse)

# These hold every derivative. The rest combine the same ones, and would only compile more kernels.
if(NOT GRAM_SANITIZE)
  foreach(device opencl cuda)
    add_cases(gradient_${device} "" --device ${device} gradient/cells.dml gradient/structure.dml
              gradient/builtins.dml)
  endforeach()
endif()
