detent_add_process_test(detent_cluster_test SHARDS 3 ALSO_VIA_PGBOUNCER SOURCES
  dispatch_test.cc firing_test.cc grpcurl_test.cc lifecycle_test.cc schema_test.cc)
target_compile_definitions(detent_cluster_test PRIVATE
  QUARTZ_SCHEMA_PATH="${CMAKE_CURRENT_SOURCE_DIR}/quartz_schema.tsv")
