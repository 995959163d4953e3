#pragma once

#include "detent/v1/apply.pb.h"
#include "google/protobuf/message.h"

namespace detent::server {

// Adds to `change` the fields in which two messages of one type differ, down to single values.
void AddFieldChanges(const google::protobuf::Message& before,
                     const google::protobuf::Message& after, v1::ItemChange& change);

}  // namespace detent::server
