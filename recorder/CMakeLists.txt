graphtap_library(recorder INTERNAL
  SOURCES black_box.cc held_events.cc live_plan.cc model.cc model_versions.cc output_check.cc
          payload_rules.cc port.cc python_frames.cc run_step.cc source_lines.cc step_notes.cc
          step_recorder.cc tap_settings.cc tap_values.cc
          comparison/comparison.cc comparison/difference.cc comparison/parting.cc
          profiles/tensor_profiler.cc profiles/tensor_sampler.cc profiles/tensor_sketch.cc
  PUBLIC graphtap::proto graphtap::runtime graphtap::writer
  PRIVATE re2::re2)
