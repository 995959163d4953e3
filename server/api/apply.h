// Checks a manifest. It is applied in server/turn/manifest_calls.cc.
#pragma once

#include "detent/v1/apply.pb.h"
#include "server/api/checker.h"

namespace detent::server {

void CheckParticulars(v1::ApplyRequest& request, const Checker& check);

}  // namespace detent::server
