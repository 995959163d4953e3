#include "client/worker.h"

#include <iostream>

int main() {
  detent::Worker worker;
  worker.Handle("hello", [](detent::FireContext& context) {
    const detent::v1::Fire& fire = context.fire();
    std::cout << "Hello from " + fire.job_name() + ", fire " + fire.fire_id() + "\n" << std::flush;
    return absl::OkStatus();
  });
  const absl::Status status = worker.Run();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
