#include "server/adoption/commands.h"

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <memory>
#include <string>

#include "server/adoption/handover.h"
#include "store/schedule/zone.h"

namespace detent::server {
namespace {

using adoption::Adopt;
using adoption::HandoverOptions;
using adoption::Release;

struct HandoverFlags {
  HandoverOptions options;
  std::string job_data;
  std::string drain_timeout = "15m";
};

using Handover = absl::Status (*)(store::Connection&, const HandoverOptions&);

HandoverOptions Checked(const HandoverFlags& flags) {
  HandoverOptions options = flags.options;
  if (options.ns.empty()) options.ns = "default";
  if (!options.java_time_zone.empty()) {
    const auto zone =
        schedule::FindZone(options.java_time_zone, schedule::JavaAbbreviations::kAccept);
    if (!zone.ok())
      throw CLI::ValidationError("--java-time-zone", std::string(zone.status().message()));
    options.java_time_zone = zone->name;
  }
  if (!flags.job_data.empty()) {
    options.encoding = flags.job_data == "serialized" ? store::DataEncoding::kSerialized
                                                      : store::DataEncoding::kProperties;
  }
  if (!absl::ParseDuration(flags.drain_timeout, &options.drain_timeout) ||
      options.drain_timeout < absl::ZeroDuration() || options.drain_timeout > absl::Hours(1000)) {
    throw CLI::ValidationError("--drain-timeout", "give a span of up to 1000h, like 90s or 15m");
  }
  return options;
}

absl::Status RunHandover(Handover handover, store::Database& database,
                         const HandoverOptions& options) {
  // Being killed is safe at any point, so the signals that a node waits for take their usual
  // course.
  sigset_t none{};
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  // The report keeps its place among the lines of the log.
  static_cast<void>(std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ));
  try {
    store::Connection connection(database, std::chrono::hours(1), store::Database::Hosts::kAny);
    return handover(connection, options);
  } catch (const store::DatabaseError& error) {
    return error.ToStatus();
  }
}

}  // namespace

void AddAdoptionCommands(CLI::App& app, CLI::Option* (*with_variable)(CLI::Option*),
                         DatabaseCommand& chosen) {
  const auto flags = std::make_shared<HandoverFlags>();
  HandoverOptions& options = flags->options;
  const auto add = [&](const std::string& name, const std::string& help, Handover handover) {
    CLI::App* command = app.add_subcommand(name, help)->fallthrough();
    with_variable(
        command->add_option("--namespace", options.ns, "Quartz's scheduler name, SCHED_NAME"))
        ->required();
    with_variable(command->add_option("--java-time-zone", options.java_time_zone,
                                      "The JVM's default zone, which Quartz does not store"))
        ->required(handover == Adopt);
    with_variable(command->add_option("--job-data", flags->job_data,
                                      "How Java encodes job data, if no stored job shows it"))
        ->transform(CLI::IsMember({"serialized", "properties"}, CLI::ignore_case));
    with_variable(command->add_flag("--dry-run", options.dry_run, "Report, and change nothing"));
    command->callback([flags, handover, &chosen] {
      const HandoverOptions checked = Checked(*flags);
      if (handover == Adopt && checked.java_time_zone.empty())
        throw CLI::RequiredError("--java-time-zone");
      chosen = [handover, checked](store::Database& database) {
        return RunHandover(handover, database, checked);
      };
    });
    return command;
  };
  with_variable(add("adopt", "Take a namespace over from Java Quartz, and exit", Adopt)
                    ->add_flag("--java-is-stopped", options.java_is_stopped,
                               "Go on despite signs of an idle Quartz that is not clustered"));
  with_variable(add("release", "Drain a namespace, hand it to Java Quartz, and exit", Release)
                    ->add_option("--drain-timeout", flags->drain_timeout,
                                 "How long to wait for running fires")
                    ->capture_default_str());
}

}  // namespace detent::server
