# The language level and warnings of upsweep's own targets. Nothing here reaches a user's code.

function(upsweep_own_target target)
  set(warnings -Wall -Wextra -Wshadow)
  list(JOIN warnings "," host_warnings)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${warnings};-Wpedantic;-Wconversion>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${host_warnings}>")
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20 CXX_EXTENSIONS OFF
    COMPILE_WARNING_AS_ERROR ${UPSWEEP_WERROR})
endfunction()
