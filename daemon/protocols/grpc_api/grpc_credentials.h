// Includes gRPC's credentials, which its newer versions declare in a header of their own.
#pragma once

#if __has_include(<grpc/credentials.h>)
#include <grpc/credentials.h>
#else
#include <grpc/grpc_security.h>
#endif
