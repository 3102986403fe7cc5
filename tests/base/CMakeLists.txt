target_sources(unit_tests PRIVATE
  base_test.cc cgroup_test.cc)
