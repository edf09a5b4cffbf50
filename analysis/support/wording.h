#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tidemark {

/// "a, b and c"
inline std::string listed(const std::vector<std::string>& items) {
    std::string text;
    for (std::size_t i = 0; i < items.size(); ++i) {
        if (i > 0) text += i + 1 == items.size() ? " and " : ", ";
        text += items[i];
    }
    return text;
}

/// "layers.0–31", for two names that differ only in the number at their end.
inline std::optional<std::string> numberedSpan(const std::string& first, const std::string& last) {
    const auto stem = [](const std::string& name) { return name.substr(0, name.find_last_not_of("0123456789") + 1); };
    if (first == last || stem(first) == first || stem(last) == last || stem(first) != stem(last)) return std::nullopt;
    return first + "–" + last.substr(stem(last).size());
}

}  // namespace tidemark
