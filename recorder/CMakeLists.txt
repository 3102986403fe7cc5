graphtap_library(recorder INTERNAL
  SOURCES black_box.cc held_events.cc live_plan.cc model.cc model_versions.cc output_check.cc
          payload_rules.cc port.cc python_frames.cc run_step.cc source_lines.cc step_notes.cc
          step_recorder.cc tap_settings.cc tap_values.cc
  PUBLIC graphtap::runtime graphtap::writer
  PRIVATE graphtap::proto re2::re2)
