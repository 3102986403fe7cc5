target_sources(unit_tests PRIVATE
  admin_socket_test.cc command_test.cc config_table_test.cc)
