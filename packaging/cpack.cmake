# Read by cpack. These packages serve optional modules, so they are suggested and not required.
set(SHLIBDEPS_EXECUTABLE dpkg-shlibdeps -xlibopenmpi3 -xlibopenmpi3t64 -xlibopenmpi40
    -xocl-icd-libopencl1 -xlibopencl1 -xlibclblast1)
