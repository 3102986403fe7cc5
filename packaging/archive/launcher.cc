// Stands in for each program of the release archive, and starts the real one from bundle/ with the
// loader and the C library that are bundled there. A program cannot name its loader by a relative
// path, so only a launcher lets the archive be unpacked anywhere. It is linked statically, so that
// it needs nothing from the host, not even a shell.

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "base/install_prefix.h"

namespace graphtap {
namespace {

// The bundled libcurl knows only Debian's place for the certificates that the host trusts.
void PointToHostCertificates() {
  for (const char* const path : {
           "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch and Alpine.
           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Fedora and Red Hat.
           "/etc/ssl/ca-bundle.pem",                             // SUSE.
       }) {
    if (access(path, R_OK) == 0) setenv("SSL_CERT_FILE", path, /*replace=*/0);
  }
}

// The loader takes this list in place of LD_LIBRARY_PATH. The user's own folders stay on it, since
// NVIDIA's libraries are often found that way. The host's usual folders are searched last, as
// always.
std::string LibraryPath() {
  const char* const users = std::getenv("LD_LIBRARY_PATH");
  // The loader expands $ORIGIN after it has split the list, so the archive's path may hold a colon.
  const std::string bundle = "$ORIGIN";
  return users == nullptr || *users == '\0' ? bundle : bundle + ":" + users;
}

int Launch(int argc, char** argv) {
  const std::filesystem::path bundle = InstallPrefix() / "bundle";
  const std::string loader = bundle / "ld.so";
  const std::string program = bundle / RunningProgram().filename();
  const std::string libraries = LibraryPath();
  std::vector<const char*> arguments = {argv[0],   "--library-path", libraries.c_str(),
                                        "--argv0", argv[0],          program.c_str()};
  arguments.insert(arguments.end(), argv + 1, argv + argc);
  arguments.push_back(nullptr);

  PointToHostCertificates();
  execv(loader.c_str(), const_cast<char* const*>(arguments.data()));
  std::perror(("This program needs the rest of its release archive beside it: " + loader).c_str());
  return 1;
}

}  // namespace
}  // namespace graphtap

int main(int argc, char** argv) { return graphtap::Launch(argc, argv); }
