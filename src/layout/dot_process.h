#pragma once

#include <chrono>
#include <stop_token>
#include <string>
#include <unordered_map>

#include "src/layout/protocol.h"

namespace tidemark::layout {

/// Graphviz in a helper process, started when first needed. For one thread at a time.
class DotProcess {
public:
    explicit DotProcess(std::string executable, std::chrono::milliseconds patience = std::chrono::seconds(20));
    ~DotProcess();
    DotProcess(const DotProcess&) = delete;
    DotProcess& operator=(const DotProcess&) = delete;

    /// Equal requests are laid out once, so identical layers cost one layout. Kills the helper and throws Stopped if
    /// told to stop, or InputError if it fails or outlasts its patience; the next request starts another.
    const Reply& layOut(const Request& request, const std::stop_token& stop);

private:
    void start();
    void end();
    std::string exchange(std::string_view line, const std::stop_token& stop);

    std::string executable_;
    std::chrono::milliseconds patience_;
    int process_ = 0;
    int socket_ = -1;
    std::unordered_map<std::string, Reply> replies_;
};

}  // namespace tidemark::layout
