find_package(spdlog CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
find_package(CLI11 CONFIG REQUIRED)
find_path(GRPC_PROTO_DIR grpc/health/v1/health.proto PATHS /usr/share/grpc-proto REQUIRED)

# Everything but the transports. It is free of gRPC, so that it can run under ThreadSanitizer.
add_library(detent_core STATIC
  api/api.cc api/checker.cc api/event_query.cc api/queries.cc api/validation.cc
  node/agenda.cc node/engine.cc node/janitor.cc node/keeper.cc node/lookout.cc node/node.cc
  node/readers.cc node/turn_taker.cc
  turn/batch.cc turn/calendar_book.cc turn/calendar_calls.cc turn/catalog.cc turn/endings.cc
  turn/fingerprint.cc turn/fire_calls.cc turn/firing.cc turn/journal.cc turn/listener_calls.cc
  turn/look_ahead.cc turn/membership.cc turn/new_fire.cc turn/pause_book.cc turn/pause_calls.cc
  turn/request_memory.cc turn/results.cc turn/schedule_calls.cc turn/seating.cc turn/tidying.cc
  turn/trigger_plan.cc turn/trigger_rules.cc turn/views.cc)
target_link_libraries(detent_core
  PUBLIC detent_store absl::btree absl::random_random spdlog::spdlog
  PRIVATE detent_options PkgConfig::xxhash)

detent_generate(health_sources ROOT ${GRPC_PROTO_DIR} PROTOS grpc/health/v1/health)

add_executable(detentd
  ${health_sources} main.cc options.cc private_postgres.cc
  rpc/dispatch_service.cc rpc/grpc_server.cc rpc/http_server.cc rpc/scheduler_service.cc)
target_link_libraries(detentd PRIVATE
  detent_core detent_options detent_services CLI11::CLI11 gRPC::grpc++_reflection PkgConfig::httplib)
