#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "client/client.h"
#include "tests/chaos/checker/evidence.h"
#include "tests/chaos/notebook.h"

namespace detent::chaos {

// What a job's handler does; worker_main.cc lists the keys.
using Behaviour = std::map<std::string, std::string>;

// Makes calls through the client library, and notes what it is told. It repeats each until a node
// answers, and throws if none does for minutes. For one thread.
class Caller {
 public:
  Caller(const std::vector<std::string>& servers, Notebook& notebook);

  // Returns the call with its answer. `behaviour` is for a definition or a manual run.
  Call Make(Call call, const Behaviour& behaviour = {});
  // Sends the definitions as one batch, and spoils that if they are kMalformed.
  void MakeBatch(std::vector<Call> calls);

  // These only read, and note nothing.
  std::vector<Record> History(const std::string& job = "",
                              v1::FireState state = v1::FIRE_STATE_UNSPECIFIED);
  std::vector<v1::Trigger> Triggers();

 private:
  template <typename Request, typename Answer>
  Answer Send(Answer (Client::*method)(Request) const, const Request& request);
  // Sends it under a new request id.
  template <typename Request, typename Answer>
  Answer Change(Answer (Client::*method)(Request) const, Request request);
  template <typename Request, typename Answer, typename Visit>
  void ForEachPage(Answer (Client::*method)(Request) const, Request request, Visit visit);
  absl::Status Dispatch(Call& call, const Behaviour& behaviour);

  Client client_;
  Notebook& notebook_;
};

}  // namespace detent::chaos
