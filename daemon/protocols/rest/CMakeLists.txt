# From a request's bytes to tensors, and back. It is a target of its own so that a fuzzer can link it
# without the rest of the daemon.
graphtap_library(rest INTERNAL
  SOURCES examples.cc json_document.cc json_tensor.cc reply_body.cc request_body.cc route.cc
  PUBLIC graphtap::http graphtap::present
  PRIVATE absl::flat_hash_set PkgConfig::re2)
