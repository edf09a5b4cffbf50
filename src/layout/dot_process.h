#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <unordered_map>

#include "src/layout/protocol.h"
#include "src/platform/child_process.h"

namespace tidemark::layout {

/// Graphviz in a helper process, started when first needed. For one thread at a time.
class DotProcess {
public:
    explicit DotProcess(std::string executable, std::chrono::milliseconds patience = std::chrono::seconds(20));

    /// Equal requests are laid out once, so identical layers cost one layout. Kills the helper and throws Stopped if
    /// told to stop, or InputError if it fails or outlasts its patience; the next request starts another.
    const Reply& layOut(const Request& request, const std::stop_token& stop);

private:
    std::string executable_;
    std::chrono::milliseconds patience_;
    std::optional<ChildProcess> helper_;
    std::unordered_map<std::string, Reply> replies_;
};

}  // namespace tidemark::layout
