#pragma once

#include <functional>
#include <stop_token>
#include <string>

namespace tidemark {

/// Runs `work` in a copy of this process and gives its result. An exception, a crash or more than `cpuSeconds` of
/// computing there is an InputError here. Only the calling thread is copied, so `work` must take no lock.
std::string runInChild(const std::function<std::string()>& work, int cpuSeconds, const std::stop_token& stop);

/// Ends the child's work with an InputError, from where no exception can pass.
[[noreturn]] void failChild(std::string_view message);

}  // namespace tidemark
