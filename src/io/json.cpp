#include "src/io/json.h"

#include <fmt/format.h>

namespace tidemark {
namespace {

/// Checks depth in a pass of its own: the parser's callback would take quadratic time on long lists of objects.
struct DepthGuard : Json::json_sax_t {
    int depth = 0;

    bool enter() {
        if (++depth > deepestJson) refuse("the JSON is nested more than {} deep", deepestJson);
        return true;
    }
    bool start_object(std::size_t /*size*/) override { return enter(); }
    bool start_array(std::size_t /*size*/) override { return enter(); }
    bool end_object() override { return --depth >= 0; }
    bool end_array() override { return --depth >= 0; }
    bool null() override { return true; }
    bool boolean(bool /*value*/) override { return true; }
    bool number_integer(number_integer_t /*value*/) override { return true; }
    bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
    bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
    bool string(string_t& /*value*/) override { return true; }
    bool binary(binary_t& /*value*/) override { return true; }
    bool key(string_t& /*value*/) override { return true; }
    bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                     const Json::exception& /*error*/) override {
        return false;
    }
};

}  // namespace

Json parseJson(std::string_view text) {
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
        refuse("the file is UTF-16 text; JSON must be saved as UTF-8");
    if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) refuse("the file is empty");
    DepthGuard guard;
    Json::sax_parse(text, &guard);
    return readingJson([&] { return Json::parse(text); });
}

void allowOnlyKeys(const Json& object, std::initializer_list<std::string_view> keys, std::string_view what) {
    if (!object.is_object()) refuse("{} must be a JSON object, not {}", what, object.type_name());
    for (const auto& item : object.items()) {
        if (std::ranges::count(keys, item.key()) == 0)
            refuse("{} has the unknown field '{}'; its fields are {}", what, item.key(), fmt::join(keys.begin(), keys.end(), ", "));
    }
}

std::string jsonText(const OrderedJson& json, int indent) {
    return json.dump(indent, ' ', false, OrderedJson::error_handler_t::replace);
}

}  // namespace tidemark
