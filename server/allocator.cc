#include "server/allocator.h"

#ifdef DETENT_TCMALLOC
#include <gperftools/malloc_extension.h>
#endif

namespace detent::server {

void ReturnSpareMemory() {
#ifdef DETENT_TCMALLOC
  // Only a part, since a busy node needs it again at once.
  MallocExtension& allocator = *MallocExtension::instance();
  size_t spare = 0;
  allocator.GetNumericProperty("tcmalloc.pageheap_free_bytes", &spare);
  allocator.ReleaseToSystem(spare / 4);
#endif
}

}  // namespace detent::server
