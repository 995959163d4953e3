find_package(CLI11 CONFIG REQUIRED)

add_library(detent_cli_text STATIC dates.cc text.cc values.cc)
target_link_libraries(detent_cli_text
  PUBLIC detent_messages absl::statusor absl::strings absl::time
  PRIVATE detent_options)

add_executable(detent_cli
  calendar_commands.cc
  command.cc
  describe.cc
  fire_commands.cc
  job_commands.cc
  launcher.cc
  listener_commands.cc
  main.cc
  pause_commands.cc
  trigger_commands.cc
  trigger_flags.cc
  worker_command.cc)
set_target_properties(detent_cli PROPERTIES OUTPUT_NAME detent)
target_link_libraries(detent_cli
  PRIVATE detent::client detent_cli_text detent_options absl::cleanup CLI11::CLI11)
