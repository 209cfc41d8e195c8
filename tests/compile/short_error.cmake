# Passes if a command fails with a few lines that match a pattern.
#     cmake -D COMMAND=<list> -D EXPECTED=<pattern> -P short_error.cmake

execute_process(COMMAND ${COMMAND} RESULT_VARIABLE status ERROR_VARIABLE errors)
string(REGEX REPLACE "[^\n]" "" line_ends "${errors}")
string(LENGTH "${line_ends}" lines)
if(status EQUAL 0 OR lines GREATER 15 OR NOT errors MATCHES "${EXPECTED}")
  message(FATAL_ERROR "Expected at most 15 lines with \"${EXPECTED}\", but the status is ${status} after:\n${errors}")
endif()
