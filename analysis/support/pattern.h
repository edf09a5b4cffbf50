#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tidemark {

/// The places of the texts in which a user's regular expression has a match. Throws InputError if it is none, is very
/// long, or backtracks so much that it would take more than about a second. The message goes on from its name.
std::vector<int> textsMatching(const std::string& pattern, std::span<const std::string_view> texts);

}  // namespace tidemark
