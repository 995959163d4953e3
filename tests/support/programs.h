#pragma once

#include <map>
#include <string>

// Where the programs that tests run are. Each is the one that CMake built or found, unless the
// variable named beside it gives another path.

namespace detent::test {

std::string DetentdProgram();                          // DETENT_TEST_DETENTD
std::string CliProgram();                              // DETENT_TEST_CLI
std::string WorkerProgram();                           // DETENT_TEST_WORKER
std::string PgBouncerProgram();                        // DETENT_TEST_PGBOUNCER
std::string PostgresProgram(const std::string& name);  // DETENT_TEST_POSTGRES_BIN, a folder

// The environment in which a process's wall clock is off by `offset`, such as "+5m" or "-1h".
// It needs the package faketime.
std::map<std::string, std::string> FalseClock(const std::string& offset);

}  // namespace detent::test
