include(${PROJECT_SOURCE_DIR}/cmake/Protobuf.cmake)

# From a request's bytes to tensors, and back. It is a target of its own so that the fuzzers can link
# it without the rest of the daemon.
graphtap_library(messages INTERNAL
  SOURCES estimator.cc json_document.cc json_tensor.cc plain_tensor.cc redaction.cc
          value_list.cc
          kserve/classification.cc kserve/datatypes.cc kserve/infer.cc kserve/infer_grpc.cc
          kserve/infer_http.cc kserve/route.cc kserve/triton_model.cc
          prediction/examples.cc prediction/model_choice.cc prediction/predict.cc
          rest/examples.cc rest/reply_body.cc rest/request_body.cc rest/route.cc
  PUBLIC graphtap::http graphtap::present absl::flat_hash_map
  PRIVATE absl::flat_hash_set re2::re2)
graphtap_add_schemas(graphtap_messages grpc_health grpc_reflection inference tensorflow_serving)
