file(GLOB quartz_sources CONFIGURE_DEPENDS *.cc)
target_sources(detent_store PRIVATE ${quartz_sources})
