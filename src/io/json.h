#pragma once

#include <nlohmann/json.hpp>

#include "src/io/files.h"

namespace tidemark {

using Json = nlohmann::json;
using OrderedJson = nlohmann::ordered_json;

inline constexpr int deepestJson = 200;

/// Parses a whole text, refusing nesting deeper than `deepestJson`.
Json parseJson(std::string_view text);

/// Refuses an object with a key that is not listed, which is how misspellings come to light.
void allowOnlyKeys(const Json& object, std::initializer_list<std::string_view> keys, std::string_view what);

/// Text that is not UTF-8, such as a file name, is mended rather than refused.
std::string jsonText(const OrderedJson& json, int indent = -1);

/// Runs `work`, turning the JSON library's errors into InputErrors.
template <class Work>
auto readingJson(Work work) {
    try {
        return work();
    } catch (const Json::exception& error) {
        const std::string_view message = error.what();
        refuse("{}: {}", error.id < 200 ? "not valid JSON" : "unexpected content",
               message.substr(message.find("] ") + 2, 300));
    }
}

}  // namespace tidemark
