find_package(nlohmann_json CONFIG REQUIRED)

add_executable(schedule_test
  compile_test.cc helpers.cc preview_test.cc progress_test.cc property_test.cc vectors_test.cc)
target_link_libraries(schedule_test PRIVATE
  detent_options detent_schedule absl::str_format GTest::gmock GTest::gtest_main
  nlohmann_json::nlohmann_json)
set_source_files_properties(vectors_test.cc PROPERTIES
  COMPILE_DEFINITIONS VECTORS_PATH="${CMAKE_CURRENT_SOURCE_DIR}/vectors")
gtest_discover_tests(schedule_test PROPERTIES LABELS unit DISCOVERY_MODE PRE_TEST)
