#pragma once

#include <fmt/format.h>

#include <vector>

namespace tidemark::test {

/// A model file of equal layers, each of which is worth recomputing.
inline std::string layerList(const std::vector<std::string>& names) {
    std::vector<std::string> entries;
    entries.reserve(names.size());
    for (const std::string& name : names)
        entries.push_back(
            fmt::format(R"({{"name": "{}", "activation": "8 MiB", "extra": "64 MiB", "forward": "1 ms"}})", name));
    return fmt::format("[{}]", fmt::join(entries, ","));
}

/// A plan file that recomputes each of these modules.
inline std::string planOfModules(const std::vector<std::string>& names) {
    return fmt::format(R"({{"format": "tidemark-plan", "version": 1, "recompute": [{{"module": "{}"}}]}})",
                       fmt::join(names, R"("}, {"module": ")"));
}

}  // namespace tidemark::test
