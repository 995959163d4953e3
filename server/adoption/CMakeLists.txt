target_sources(detent_core PRIVATE hold.cc recovery.cc)
target_sources(detentd PRIVATE
  adopt.cc commands.cc handover.cc inspection.cc java_watch.cc release.cc report.cc
  return_plan.cc)
