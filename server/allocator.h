#pragma once

namespace detent::server {

// Gives freed memory back to the system, which would otherwise happen only while the node is busy.
void ReturnSpareMemory();

}  // namespace detent::server
