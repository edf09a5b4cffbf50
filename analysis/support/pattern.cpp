#include "analysis/support/pattern.h"

#include <regex>

#include "analysis/support/error.h"

namespace tidemark {
namespace {

/// std::regex has no limit on its work, but asks at each step whether the text has ended.
struct MeteredPosition {
    using iterator_category = std::bidirectional_iterator_tag;
    using value_type = char;
    using difference_type = std::ptrdiff_t;
    using pointer = const char*;
    using reference = const char&;

    const char& operator*() const { return *at; }
    MeteredPosition& operator++() { return ++at, *this; }
    MeteredPosition& operator--() { return --at, *this; }
    bool operator==(const MeteredPosition& other) const {
        if (stepsLeft != nullptr && --*stepsLeft < 0) refuse("backtracks too much; take out a repeat within a repeat");
        return at == other.at;
    }

    const char* at = nullptr;
    std::int64_t* stepsLeft = nullptr;
};

}  // namespace

std::vector<int> textsMatching(const std::string& pattern, std::span<const std::string_view> texts) try {
    // std::regex recurses once a character, of either.
    constexpr std::size_t longestPattern = 4000, longestText = 1000;
    if (pattern.size() > longestPattern) refuse("is longer than {} bytes", longestPattern);
    const std::regex expression(pattern);
    std::int64_t steps = 10'000'000 + 20'000 * std::ssize(texts);
    std::vector<int> matching;
    for (int index = 0; index < std::ssize(texts); ++index) {
        const std::string_view text = texts[index].substr(0, longestText);
        const MeteredPosition begin{text.data(), &steps}, end{text.data() + text.size(), &steps};
        if (std::regex_search(begin, end, expression)) matching.push_back(index);
    }
    return matching;
} catch (const std::regex_error&) {
    refuse("is not a regular expression");
}

}  // namespace tidemark
