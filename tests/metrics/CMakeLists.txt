find_package(nlohmann_json CONFIG REQUIRED)

detent_add_process_test(detent_metrics_test SOURCES metrics_test.cc)
target_link_libraries(detent_metrics_test PRIVATE
  detent_failure_support httplib::httplib nlohmann_json::nlohmann_json)
target_compile_definitions(detent_metrics_test PRIVATE SOURCE_PATH="${PROJECT_SOURCE_DIR}")
