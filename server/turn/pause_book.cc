#include "server/turn/pause_book.h"

#include <fmt/format.h>

#include <algorithm>

#include "store/quartz/ownership.h"

namespace detent::server {
namespace {

bool Covers(const store::PastPauseRow& pause, const v1::Trigger& trigger) {
  switch (pause.scope) {
    case v1::PAUSE_SCOPE_TRIGGER:
      return pause.subject == store::KeyOf(trigger);
    case v1::PAUSE_SCOPE_JOB:
      return pause.subject == store::JobKeyOf(trigger);
    case v1::PAUSE_SCOPE_TRIGGER_GROUP:
      return pause.subject.group == trigger.group();
    case v1::PAUSE_SCOPE_JOB_GROUP:
      return pause.subject.group == trigger.job_group();
    default:
      return pause.scope == v1::PAUSE_SCOPE_NAMESPACE;
  }
}

std::string DescribeSubject(v1::PauseScope scope, const store::Key& subject) {
  switch (scope) {
    case v1::PAUSE_SCOPE_TRIGGER:
      return "the trigger";
    case v1::PAUSE_SCOPE_JOB:
      return "job " + subject.Quoted();
    case v1::PAUSE_SCOPE_TRIGGER_GROUP:
      return fmt::format("trigger group \"{}\"", subject.group);
    case v1::PAUSE_SCOPE_JOB_GROUP:
      return fmt::format("job group \"{}\"", subject.group);
    default:
      return "the namespace";
  }
}

}  // namespace

PauseBook::PauseBook(store::Namespace& db, bool has_group_pauses, bool has_past)
    : db_(db), has_past_(has_past) {
  if (!has_group_pauses) groups_.emplace();
}

PauseBook::Groups& PauseBook::groups() {
  if (!groups_) {
    Groups loaded;
    for (const v1::Pause& pause : store::LoadGroupPauses(db_)) {
      loaded[{pause.scope(), pause.group()}] = pause;
    }
    groups_ = std::move(loaded);
  }
  return *groups_;
}

const v1::Pause* PauseBook::Find(v1::PauseScope scope, const std::string& group) {
  if (groups().empty()) return nullptr;
  const auto found = groups().find(std::pair(scope, group));
  return found == groups().end() ? nullptr : &found->second;
}

void PauseBook::Add(const v1::Pause& pause) {
  groups()[{pause.scope(), pause.group()}] = pause;
  store::InsertGroupPause(db_, pause);
}

void PauseBook::Remove(const v1::Pause& pause) {
  store::DeleteGroupPause(db_, pause);
  groups().erase(std::pair(pause.scope(), std::string(pause.group())));
}

std::vector<v1::Pause> PauseBook::Inherited(const std::string& trigger_group, const v1::Job& job) {
  std::vector<v1::Pause> layers;
  for (const v1::Pause* layer :
       {job.has_pause() ? &job.pause() : nullptr,
        Find(v1::PAUSE_SCOPE_TRIGGER_GROUP, trigger_group),
        Find(v1::PAUSE_SCOPE_JOB_GROUP, job.group()), Find(v1::PAUSE_SCOPE_NAMESPACE, "")}) {
    if (layer != nullptr) layers.push_back(*layer);
  }
  return layers;
}

std::vector<v1::Pause> PauseBook::Over(const store::TriggerRow& trigger, const v1::Job& job) {
  std::vector<v1::Pause> layers = Inherited(trigger.definition.group(), job);
  if (trigger.row && trigger.state != v1::TRIGGER_STATE_PAUSED) {
    std::erase_if(layers, [](auto& layer) { return layer.reason() == store::kPausedByJava; });
  }
  return layers;
}

void PauseBook::AddPast(const store::PastPauseRow& pause) {
  store::InsertPastPause(db_, pause);
  has_past_ = true;
  past_.clear();
}

void PauseBook::Prefetch(std::span<const store::TriggerRow> triggers) {
  if (!has_past_) return;
  std::vector<std::string> names;
  const auto want = [&](const std::string& name) {
    if (past_.try_emplace(name).second) names.push_back(name);
  };
  want("");
  for (const store::TriggerRow& trigger : triggers) {
    want(trigger.definition.name());
    want(trigger.definition.job_name());
  }
  if (names.empty()) return;
  for (store::PastPauseRow& pause : store::LoadPastPauses(db_, names)) {
    past_[pause.subject.name].push_back(std::move(pause));
  }
}

std::vector<store::PastPauseRow> PauseBook::PastOf(const store::TriggerRow& trigger) {
  std::vector<store::PastPauseRow> pauses;
  if (!has_past_ || !trigger.progress.next) return pauses;
  Prefetch({&trigger, 1});
  const v1::Trigger& definition = trigger.definition;
  const auto collect = [&](const std::string& name) {
    std::ranges::copy_if(past_[name], std::back_inserter(pauses), [&](const auto& pause) {
      return trigger.progress.next <= pause.LastTimeAffected() && Covers(pause, definition);
    });
  };
  collect("");
  collect(definition.name());
  if (definition.job_name() != definition.name()) collect(definition.job_name());
  return pauses;
}

std::string DescribePause(v1::PauseScope scope, const store::Key& subject, std::string_view verb,
                          const std::string& reason) {
  return fmt::format("{} {} paused{}{}", DescribeSubject(scope, subject), verb,
                     reason.empty() ? "" : ": ", reason);
}

}  // namespace detent::server
