target_sources(unit_tests PRIVATE message_test.cc request_parser_test.cc)
