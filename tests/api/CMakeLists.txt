detent_add_process_test(detent_api_test SHARDS 4 SOURCES
  api_fixture.cc apply_test.cc backfill_test.cc events_test.cc explain_test.cc guarantees_test.cc
  input_test.cc listing_test.cc misfire_test.cc overlap_test.cc pause_test.cc preview_test.cc
  run_test.cc schedule_test.cc trigger_types_test.cc watcher.cc)
target_link_libraries(detent_api_test PRIVATE detent_services detent_vectors)
