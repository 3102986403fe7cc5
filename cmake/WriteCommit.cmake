# Run with -P at each build. Writes the commit of SOURCE_DIR into OUTPUT, which is touched only if that
# has changed. A source tree that is not a git checkout has no commit.

cmake_minimum_required(VERSION 3.25)

set(commit "")
if(EXISTS ${SOURCE_DIR}/.git)
  execute_process(COMMAND git describe --always --dirty --abbrev=12 --exclude=*
                  WORKING_DIRECTORY ${SOURCE_DIR} OUTPUT_VARIABLE commit
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(commit STREQUAL "")
  set(commit unknown)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT "#define GRAPHTAP_COMMIT \"@commit@\"\n" @ONLY)
