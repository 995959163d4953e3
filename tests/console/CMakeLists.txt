detent_add_process_test(detent_overview_test SOURCES overview_test.cc)

foreach(name http browser)
  add_test(NAME console.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${name}_test.js)
  set_tests_properties(console.${name} PROPERTIES LABELS cluster TIMEOUT 1200 SKIP_RETURN_CODE 77
    ENVIRONMENT DETENT_TEST_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()
