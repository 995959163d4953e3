# Its CMake package would also ask for the web server and curl, which are not used.
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)
find_package(nlohmann_json CONFIG REQUIRED GLOBAL)

target_sources(detent_core PRIVATE gauges.cc log.cc metrics.cc tally.cc traceparent.cc)
target_link_libraries(detent_core PRIVATE PkgConfig::prometheus nlohmann_json::nlohmann_json)

target_sources(detentd PRIVATE library_log.cc)
if(TARGET absl::log_sink_registry)
  target_compile_definitions(detentd PRIVATE DETENT_ABSEIL_HAS_LOG)
  target_link_libraries(detentd PRIVATE absl::log_globals absl::log_initialize absl::log_sink_registry)
endif()
