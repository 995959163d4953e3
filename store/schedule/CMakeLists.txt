add_library(detent_schedule STATIC
  calendar.cc clock_changes.cc clock_set.cc compile.cc compile_calendar.cc cron.cc cron_field.cc
  cron_parser.cc describe.cc describe_cron.cc fields.cc normalize.cc preview.cc progress.cc
  series.cc text.cc timeline.cc words.cc zone.cc)
target_link_libraries(detent_schedule
  PUBLIC detent_messages absl::status absl::statusor absl::strings absl::time
  PRIVATE detent_options absl::str_format)
