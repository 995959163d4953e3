// jemalloc reads this at start. Without a thread of its own it would give the memory of a burst
// back only when the node is next busy. NOLINTNEXTLINE(misc-use-internal-linkage)
const char* malloc_conf = "background_thread:true,max_background_threads:1,dirty_decay_ms:2000";
