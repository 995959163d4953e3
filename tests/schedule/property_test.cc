// Random schedules against brute force. A failure prints its seed.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/civil_time.h"
#include "tests/schedule/helpers.h"

namespace detent::schedule {
namespace {

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}

  int Between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }

  template <typename T>
  T OneOf(const std::vector<T>& items) {
    return items[random_() % items.size()];
  }

  // All of 0 to `size` - 1, or a few, or many.
  std::set<int> Some(int size) {
    const bool all = Between(0, 2) == 0;
    std::set<int> values;
    for (int left = all ? size : OneOf<int>({1, 2, size}); left > 0; --left) {
      values.insert(all ? left - 1 : Between(0, size - 1));
    }
    return values;
  }

 private:
  std::mt19937 random_;
};

void ForEachSeed(unsigned seeds, const std::function<void(Dice&)>& check) {
  for (unsigned seed = 1; seed <= seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(absl::StrCat("seed ", seed));
    Dice dice(seed);
    check(dice);
  }
}

// A zone, and the day before it changed its clocks.
struct Change {
  std::string zone;
  std::string eve;
};

Change DrawChange(Dice& dice) {
  return dice.OneOf<Change>({
      {"Europe/Berlin", "2024-03-30"},
      {"Europe/Berlin", "2024-10-26"},
      {"Europe/Berlin", "2824-10-26"},
      {"America/Santiago", "2024-04-06"},
      {"America/Santiago", "2024-09-07"},
      {"America/Nuuk", "2024-03-30"},
      {"America/Havana", "2024-11-02"},
      {"Australia/Lord_Howe", "2024-04-05"},
      {"Australia/Lord_Howe", "2024-10-04"},
      {"America/St_Johns", "2006-10-28"},
      {"Antarctica/Troll", "2024-10-26"},
      {"Pacific/Apia", "2011-12-29"},
  });
}

absl::TimeZone Load(const std::string& name) {
  absl::TimeZone zone;
  EXPECT_TRUE(absl::LoadTimeZone(name, &zone));
  return zone;
}

// Writes a cron field with ranges.
std::string Field(const std::set<int>& values, int base = 0) {
  std::vector<std::string> items;
  for (const int first : values) {
    if (!values.contains(first - 1)) {
      int last = first;
      while (values.contains(last + 1)) {
        ++last;
      }
      items.push_back(absl::StrCat(first + base, "-", last + base));
    }
  }
  return absl::StrJoin(items, ",");
}

// Sunday is 0.
int Weekday(absl::CivilSecond local) { return (static_cast<int>(absl::GetWeekday(local)) + 1) % 7; }

Times Walk(const Timeline& timeline, absl::Time until) {
  Times times;
  for (auto time = timeline.First(timeline.start()); time && *time <= until;
       time = timeline.Next(*time)) {
    times.push_back(*time);
  }
  return times;
}

// Asks about random spans within `from` to `until`, in which the times should be `right`.
void ExpectTimes(Dice& dice, const Timeline& timeline, absl::Time from, absl::Time until,
                 const Times& right) {
  ASSERT_EQ(Walk(timeline, until), right);
  const auto draw = [&] {
    const absl::Time anywhere = from + (until - from) * dice.Between(0, 99'999) / 100'000;
    const absl::Time near = right.empty() || dice.Between(0, 1) == 0 ? anywhere : dice.OneOf(right);
    return std::min(near + absl::Milliseconds(dice.Between(-1, 1)), until);
  };
  for (int round = 0; round < 20; ++round) {
    const absl::Time after = draw();
    const absl::Time last = std::max(after, draw());
    const auto begin = std::ranges::upper_bound(right, after);
    const auto end = std::ranges::upper_bound(right, last);
    const std::optional<TimeRun> run = timeline.Between(after, last);
    ASSERT_EQ(run ? run->count : 0, end - begin) << after << " to " << last;
    if (run) {
      EXPECT_EQ(timeline.Next(after), *begin);
      EXPECT_EQ(run->first, *begin);
      EXPECT_EQ(run->last, *std::prev(end));
    }
  }
}

TEST(PropertyTest, CronFollowsTheClockChangeRule) {
  ForEachSeed(200, [](Dice& dice) {
    const Change change = DrawChange(dice);
    const absl::TimeZone zone = Load(change.zone);
    const auto minutes = dice.OneOf<std::set<int>>({{0}, {30}, {0, 15, 45}, {1, 59}});
    const std::set<int> hours = dice.Some(24);
    const std::set<int> weekdays = dice.Some(7);
    const auto matches = [&](absl::CivilMinute local) {
      return minutes.contains(local.minute()) && hours.contains(local.hour()) &&
             weekdays.contains(Weekday(local));
    };
    const absl::Time from = At(change.eve);
    const absl::Time until = from + absl::Hours(72);
    Times right;
    absl::CivilMinute unseen = absl::ToCivilMinute(from, zone);
    for (absl::Time time = from; time <= until; time += absl::Minutes(1)) {
      const absl::CivilMinute local = absl::ToCivilMinute(time, zone);
      bool newly_passed = false;
      for (; unseen <= local; ++unseen) {
        newly_passed = newly_passed || matches(unseen);
      }
      if (hours.size() == 24 ? matches(local) : newly_passed) {
        right.push_back(time);
      }
    }
    const std::string expression =
        absl::StrCat("0 ", Field(minutes), " ", Field(hours), " ? * ", Field(weekdays, 1));
    SCOPED_TRACE(absl::StrCat(expression, " in ", change.zone));
    ExpectTimes(dice, TimelineOf(CronTrigger(expression, change.zone), from), from, until, right);
  });
}

std::string DrawSchedule(Dice& dice, const std::string& zone) {
  const int number = dice.Between(1, 40);
  switch (dice.Between(0, 3)) {
    case 0:
      return absl::StrFormat("'simple': {'interval': '%d.%03ds'}", 300 + number * 60,
                             dice.OneOf<int>({0, 0, 7}));
    case 1:
      return absl::StrFormat("'cron': {'expression': '%d/30 */%d %s * * ?', 'time_zone': '%s'}",
                             number, number + 10, Field(dice.Some(24)), zone);
    case 2:
      return absl::StrFormat(
          "'calendar_interval': {'interval': 1, 'unit': '%s', 'time_zone': '%s'}",
          dice.OneOf<std::string>({"UNIT_HOUR", "UNIT_DAY"}), zone);
    default:
      return absl::StrFormat(
          "'daily_time_interval': {'interval': %d, 'unit': 'UNIT_MINUTE', 'time_zone': '%s',"
          " 'start_time_of_day': '%d:30'}",
          number + 10, zone, dice.OneOf<int>({0, 2, 9, 23}));
  }
}

struct DrawnRule {
  std::string json;
  std::function<bool(absl::CivilSecond)> excludes;
};

DrawnRule DrawRule(Dice& dice) {
  if (dice.Between(0, 2) == 0) {
    const int first = dice.Between(0, 10);
    const bool inverted = dice.Between(0, 1) == 0;
    const int last = inverted ? 22 : 11;
    return {absl::StrFormat("'daily': {'start_time_of_day': '%d:00', 'inverted': %s,"
                            " 'end_time_of_day': '%d:59:59.999'}",
                            first, inverted ? "true" : "false", last),
            [=](absl::CivilSecond local) {
              return inverted != (local.hour() >= first && local.hour() <= last);
            }};
  }
  const std::set<int> seconds = dice.Some(60);
  const std::set<int> minutes = dice.Some(60);
  const std::set<int> hours = dice.Some(24);
  const std::set<int> weekdays = dice.Some(7);
  return {absl::StrFormat("'cron': {'expression': '%s %s %s ? * %s'}", Field(seconds),
                          Field(minutes), Field(hours), Field(weekdays, 1)),
          [=](absl::CivilSecond local) {
            return seconds.contains(local.second()) && minutes.contains(local.minute()) &&
                   hours.contains(local.hour()) && weekdays.contains(Weekday(local));
          }};
}

TEST(PropertyTest, CalendarsRemoveExactlyTheTimesTheyMatch) {
  ForEachSeed(150, [](Dice& dice) {
    const Change change = DrawChange(dice);
    const absl::Time from = At(change.eve) - absl::Hours(dice.Between(0, 120));
    const absl::Time until = from + absl::Hours(9 * 24);
    const std::string schedule = DrawSchedule(dice, change.zone);
    const v1::Trigger trigger = TriggerOf("{" + schedule + "}");
    const DrawnRule rule = DrawRule(dice);
    const DrawnRule base = DrawRule(dice);
    const auto base_zone = dice.OneOf<std::string>({change.zone, "Asia/Kathmandu"});
    const std::string calendar =
        absl::StrFormat("{%s, 'time_zone': '%s', 'base': {%s, 'time_zone': '%s'}}", rule.json,
                        change.zone, base.json, base_zone);
    SCOPED_TRACE(schedule + calendar);
    Times right = Walk(TimelineOf(trigger, from), until);
    std::erase_if(right, [&](absl::Time time) {
      return rule.excludes(absl::ToCivilSecond(time, Load(change.zone))) ||
             base.excludes(absl::ToCivilSecond(time, Load(base_zone)));
    });
    ExpectTimes(dice, TimelineOf(trigger, from, calendar), from, until, right);
  });
}

// Drives one trigger through outages and pauses, checking each step against the list of its times.
class Accountant {
 public:
  Accountant(Timeline timeline, Misfire rule, std::vector<PastPause> pauses, absl::Time horizon)
      : timeline_(std::move(timeline)),
        policy_{.rule = rule},
        pauses_(std::move(pauses)),
        horizon_(horizon),
        times_(Walk(timeline_, horizon)),
        owed_(times_.begin(), times_.end()),
        progress_(Begin(timeline_, timeline_.start())) {}

  // Returns whether a time fired.
  bool Step(absl::Time now) {
    const absl::Time start = timeline_.start();
    const std::vector<PassedOver> passed = Settle(timeline_, policy_, pauses_, now, progress_);
    const Progress settled = progress_;
    EXPECT_TRUE(Settle(timeline_, policy_, pauses_, now, progress_).empty());
    EXPECT_EQ(progress_.next, settled.next);
    EXPECT_EQ(progress_.times_triggered, settled.times_triggered);
    for (const PassedOver& run : passed) {
      Record(run);
    }
    if (timeline_.start() != start) {
      EXPECT_TRUE(owed_.empty() || *owed_.begin() >= timeline_.start());
      times_ = Walk(timeline_, horizon_);
      owed_ = {times_.begin(), times_.end()};
      owed_.insert(timeline_.start());
    }
    const bool due = progress_.next && *progress_.next <= now;
    if (due) {
      RecordFire(*progress_.next);
      Advance(timeline_, progress_);
    }
    EXPECT_TRUE(owed_.empty() || progress_.next == *owed_.begin()) << "a time is unaccounted for";
    return due;
  }

 private:
  bool Skips(const PastPause& pause, absl::Time time) const {
    if (time <= pause.from || time > pause.until || pause.times == PausedTimes::kAll) {
      return false;
    }
    const auto later = std::ranges::upper_bound(times_, time);
    return pause.times == PausedTimes::kSkip || (later != times_.end() && *later <= pause.until);
  }

  void Record(const PassedOver& run) {
    int64_t count = 0;
    for (; !owed_.empty() && *owed_.begin() <= run.times.last; owed_.erase(owed_.begin())) {
      const absl::Time time = *owed_.begin();
      EXPECT_TRUE(count++ > 0 || time == run.times.first);
      const auto covers = [&](const PastPause& pause) {
        return pause.from < time && time <= pause.until;
      };
      EXPECT_TRUE(run.pause ? Skips(pauses_[*run.pause], time)
                            : std::ranges::none_of(pauses_, covers));
    }
    EXPECT_EQ(run.times.count, count);
  }

  void RecordFire(absl::Time time) {
    EXPECT_GT(time, last_fired_);
    last_fired_ = time;
    const bool scheduled = owed_.erase(time) == 1;
    const std::set keep_to_schedule = {Misfire::kFireLatest, Misfire::kFireAll, Misfire::kSkip,
                                       Misfire::kSkipKeepCount};
    EXPECT_TRUE(scheduled || !keep_to_schedule.contains(policy_.rule));
    for (const PastPause& pause : pauses_) {
      EXPECT_FALSE(Skips(pause, time));
    }
  }

  Timeline timeline_;
  MisfirePolicy policy_;
  std::vector<PastPause> pauses_;
  absl::Time horizon_;
  Times times_;
  std::set<absl::Time> owed_;
  Progress progress_;
  absl::Time last_fired_ = absl::InfinitePast();
};

TEST(PropertyTest, EveryTimeFiresOnceOrIsInOneRun) {
  ForEachSeed(600, [](Dice& dice) {
    const Change change = DrawChange(dice);
    const absl::Time start = At(change.eve);
    const auto minutes = [&](int most) { return absl::Minutes(10 * dice.Between(0, most / 10)); };
    std::vector<PastPause> pauses(dice.Between(0, 4));
    for (PastPause& pause : pauses) {
      pause.from = start + minutes(2000);
      pause.until = pause.from + minutes(600);
      pause.times = static_cast<PausedTimes>(dice.Between(0, 2));
    }
    const std::string schedule = DrawSchedule(dice, change.zone);
    const std::string calendar = dice.Between(0, 2) == 0 ? "{" + DrawRule(dice).json + "}" : "";
    const auto rule = static_cast<Misfire>(dice.Between(0, 7));
    SCOPED_TRACE(absl::StrCat(schedule, calendar, " rule ", static_cast<int>(rule)));
    Accountant accountant(TimelineOf(TriggerOf("{" + schedule + "}"), start, calendar), rule,
                          pauses, start + absl::Hours(72));
    for (absl::Time now = start; now < start + absl::Hours(48); now += minutes(300)) {
      while (accountant.Step(now) && dice.Between(0, 5) > 0) {
      }
    }
  });
}

}  // namespace
}  // namespace detent::schedule
