// Errors of start-up and of the CLI. Nothing on the packet path throws.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace levee {

// The message is for the operator: what failed and, where known, what to do about it.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// Bad usage or bad settings, which have an exit status of their own.
class UsageError : public Error {
public:
    using Error::Error;
};

inline std::string describe_errno(int code) {
    return std::generic_category().message(code);
}

[[noreturn]] inline void throw_errno(std::string_view action, int code = errno) {
    throw Error("cannot " + std::string(action) + ": " + describe_errno(code));
}

}  // namespace levee
