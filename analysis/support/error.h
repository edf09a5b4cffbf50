#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <stop_token>

namespace tidemark {

/// Something the user gave us is wrong. The message is a sentence for them.
class InputError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
    throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

/// Thrown by work that has no partial result to give when it is told to stop.
class Stopped : public std::exception {};

inline void throwIfStopped(const std::stop_token& stop) {
    if (stop.stop_requested()) throw Stopped();
}

}  // namespace tidemark
