set(DETENT_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python with pip, grpcio and protobuf")
set(package ${CMAKE_CURRENT_BINARY_DIR}/site-packages)
set(environment PYTHONPATH=${package} PYTHONDONTWRITEBYTECODE=1)

add_test(NAME python.install COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install ${package} ${DETENT_PYTHON})
set_tests_properties(python.install PROPERTIES LABELS cluster FIXTURES_SETUP python_package)

# detent_add_python_test(NAME LABEL ENVIRONMENT COMMAND...) runs with the installed package.
function(detent_add_python_test name label variables)
  add_test(NAME python.${name} COMMAND ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(python.${name} PROPERTIES LABELS ${label} TIMEOUT 1200
    FIXTURES_REQUIRED python_package ENVIRONMENT "${environment};${variables}")
endfunction()

detent_add_python_test(library cluster DETENT_TEST_DETENTD=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/detentd
  ${DETENT_PYTHON} -m unittest discover --pattern "*_test.py")

# The C++ worker's own failure tests, with the Python worker in its place.
set(worker ${CMAKE_CURRENT_BINARY_DIR}/worker)
file(GENERATE OUTPUT ${worker}
  CONTENT "#!/bin/sh\nexec '${DETENT_PYTHON}' '${CMAKE_CURRENT_SOURCE_DIR}/worker_main.py' \"$@\"\n"
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
detent_add_python_test(node_loss cluster DETENT_TEST_WORKER=${worker}
  detent_failure_test --gtest_filter=G5LostNode.KilledItsWorker*)
detent_add_python_test(failures slow DETENT_TEST_WORKER=${worker}
  detent_failure_test --gtest_filter=G5*:G6*:*G7*:*F7FailingStream*:F8*:F9*:F19*)
