detent_add_process_test(detent_cluster_test SHARDS 4 ALSO_VIA_PGBOUNCER SOURCES
  dispatch_test.cc draft_test.cc era_test.cc firing_test.cc grpcurl_test.cc lifecycle_test.cc
  scale_test.cc schema_test.cc upgrade_test.cc)
target_compile_definitions(detent_cluster_test PRIVATE
  MIGRATIONS_PATH="${PROJECT_SOURCE_DIR}/migrations"
  RELEASED_PATH="${CMAKE_CURRENT_SOURCE_DIR}/released"
  QUARTZ_SCHEMA_PATH="${CMAKE_CURRENT_SOURCE_DIR}/quartz_schema.tsv")
