# Copies into the package every library that its module loads, except those that each Linux has.
# The copies get `prefix` before their names. A process loads only one library of a name, so
# otherwise pyarrow or PyTorch could be given ours in place of the newer ones that they need.

function(patch file)
  execute_process(COMMAND ${patchelf} ${ARGN} ${file} OUTPUT_VARIABLE output
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(output ${output} PARENT_SCOPE)
endfunction()

file(GET_RUNTIME_DEPENDENCIES MODULES ${built} LIBRARIES ${opened_later}
     RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|dl|gcc_s|m|pthread|resolv|rt|stdc\\+\\+)\\.so")

set(package ${CMAKE_INSTALL_PREFIX}/graphtap)
file(MAKE_DIRECTORY ${package}/lib)
foreach(library IN LISTS libraries opened_later)
  patch(${library} --print-soname)
  list(APPEND renames --replace-needed ${output} ${prefix}${output})
  file(COPY_FILE ${library} ${package}/lib/${prefix}${output})
endforeach()

# With a RUNPATH in place of an RPATH, the loader would ignore the interpreter's own RPATH, and give
# a conda environment the system's older libstdc++.
file(GLOB copies RELATIVE ${package}/lib ${package}/lib/*)
foreach(copy IN LISTS copies)
  patch(${package}/lib/${copy} --set-soname ${copy})
  patch(${package}/lib/${copy} --force-rpath --set-rpath $ORIGIN)
  patch(${package}/lib/${copy} ${renames})
endforeach()

cmake_path(GET built FILENAME module)
patch(${package}/${module} --force-rpath --set-rpath $ORIGIN/lib)
patch(${package}/${module} ${renames})
