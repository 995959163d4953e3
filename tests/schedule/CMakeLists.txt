find_package(nlohmann_json CONFIG REQUIRED)

add_library(detent_vectors STATIC vectors.cc)
target_compile_definitions(detent_vectors
  PRIVATE VECTORS_PATH="${CMAKE_CURRENT_SOURCE_DIR}/vectors")
target_link_libraries(detent_vectors
  PUBLIC nlohmann_json::nlohmann_json PRIVATE detent_options detent_schedule GTest::gtest)

add_executable(schedule_test
  compile_test.cc describe_test.cc helpers.cc preview_test.cc progress_test.cc property_test.cc
  vectors_test.cc)
target_link_libraries(schedule_test PRIVATE
  detent_options detent_schedule detent_vectors absl::str_format GTest::gmock GTest::gtest_main)
gtest_discover_tests(schedule_test PROPERTIES LABELS unit DISCOVERY_MODE PRE_TEST)
