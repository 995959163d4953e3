find_package(CLI11 CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(ical REQUIRED IMPORTED_TARGET libical)

# Zones and cron expressions are read by the server's own rules, which do no I/O.
if(NOT DETENT_BUILD_SERVER)
  add_subdirectory(${PROJECT_SOURCE_DIR}/store/schedule schedule)
endif()

set(text_sources dates.cc terminal.cc text.cc values.cc)
add_library(detent_cli_text STATIC ${text_sources})
target_link_libraries(detent_cli_text PUBLIC detent_schedule PRIVATE detent_options)

file(GLOB cli_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
list(REMOVE_ITEM cli_sources ${text_sources})
add_executable(detent_cli ${cli_sources})
set_target_properties(detent_cli PROPERTIES OUTPUT_NAME detent)
target_link_libraries(detent_cli
  PRIVATE detent::client detent_cli_text detent_options absl::cleanup CLI11::CLI11 PkgConfig::ical
          nlohmann_json::nlohmann_json $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
