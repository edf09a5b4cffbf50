#include "src/io/json.h"

#include <fmt/format.h>

namespace tidemark {
namespace {

/// In a pass of its own: the parser's callback would take quadratic time on long lists of objects.
void checkJsonDepth(std::string_view text) {
    int depth = 0;
    bool quoted = false;
    for (std::size_t at = 0; at < text.size() && depth >= 0; ++at) {
        const char letter = text[at];
        if (letter == '"') {
            quoted = !quoted;
        } else if (quoted) {
            at += letter == '\\' ? 1 : 0;
        } else if (letter == '[' || letter == '{') {
            if (++depth > deepestJson) refuse("the JSON is nested more than {} deep", deepestJson);
        } else if (letter == ']' || letter == '}') {
            --depth;
        }
    }
}

}  // namespace

Json parseJson(std::string_view text) {
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
        refuse("the file is UTF-16 text; JSON must be saved as UTF-8");
    if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) refuse("the file is empty");
    checkJsonDepth(text);
    return readingJson([&] { return Json::parse(text); });
}

void allowOnlyKeys(const Json& object, std::initializer_list<std::string_view> keys, std::string_view what) {
    if (!object.is_object()) refuse("{} must be a JSON object, not {}", what, object.type_name());
    for (const auto& item : object.items()) {
        if (std::ranges::count(keys, item.key()) == 0)
            refuse("{} has the unknown field '{}'; its fields are {}", what, item.key(),
                   fmt::join(keys.begin(), keys.end(), ", "));
    }
}

std::string jsonText(const OrderedJson& json, int indent) {
    return json.dump(indent, ' ', false, OrderedJson::error_handler_t::replace);
}

}  // namespace tidemark
