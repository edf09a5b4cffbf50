#include "src/io/json_view.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "src/io/json.h"

namespace tidemark {

std::int64_t JsonView::integer() const {
    if (std::int64_t exact = 0; element_.get(exact) == simdjson::SUCCESS) return exact;
    using Limits = std::numeric_limits<std::int64_t>;
    const double value = number();
    return value >= 0x1p63 ? Limits::max() : value <= -0x1p63 ? Limits::min() : static_cast<std::int64_t>(value);
}

std::vector<JsonView> JsonView::items() const {
    const auto list = as<simdjson::dom::array>("a list");
    std::vector<JsonView> items;
    items.reserve(list.size());
    for (const simdjson::dom::element item : list) items.emplace_back(item);
    return items;
}

std::vector<JsonView::Member> JsonView::members() const {
    const auto object = as<simdjson::dom::object>("a JSON object");
    std::vector<Member> members;
    members.reserve(object.size());
    for (const auto [key, value] : object) members.push_back({key, JsonView(value)});
    return members;
}

std::size_t JsonView::size() const {
    return isObject() ? as<simdjson::dom::object>("").size() : as<simdjson::dom::array>("a list").size();
}

std::optional<JsonView> JsonView::find(std::string_view key) const {
    std::optional<JsonView> found;
    simdjson::dom::object object;
    if (element_.get(object) != simdjson::SUCCESS) return found;
    for (auto member = object.begin(), end = object.end(); member != end; ++member) {
        // The first letter spares most calls of memcmp.
        if ((key.empty() || *member.key_c_str() == key.front()) && member.key() == key) found.emplace(member.value());
    }
    return found;
}

JsonView JsonView::at(std::string_view key) const {
    const std::optional<JsonView> found = find(key);
    if (!found) refuse("unexpected content: key '{}' not found", key);
    return *found;
}

JsonView JsonView::item(std::size_t index) const {
    simdjson::dom::element found;
    if (as<simdjson::dom::array>("a list").at(index).get(found) != simdjson::SUCCESS)
        refuse("unexpected content: a list has no item {}", index);
    return JsonView(found);
}

std::string_view JsonView::textAt(std::string_view key) const {
    const std::optional<JsonView> found = find(key);
    return found && found->isText() ? found->text() : std::string_view();
}

void JsonView::refuseAs(const char* what) const {
    refuse("unexpected content: {:.60} is not {}", dump(), what);
}

void allowOnlyKeys(JsonView object, std::initializer_list<std::string_view> keys, std::string_view what) {
    const auto isKnown = [&](const JsonView::Member& each) {
        return std::ranges::any_of(
            keys, [&](std::string_view key) { return each.key.starts_with(key.front()) && each.key == key; });
    };
    if (!object.isObject() || !std::ranges::all_of(object.members(), isKnown))
        allowOnlyKeys(parseJson(object.dump()), keys, what);
}

JsonParser::JsonParser() {
    if (parser_.allocate(0, deepestJson + 1) != simdjson::SUCCESS) throw std::bad_alloc();
}

JsonView JsonParser::parse(std::string_view text) {
    simdjson::dom::element root;
    simdjson::error_code error = text.empty() ? simdjson::EMPTY : parser_.parse(text.data(), text.size()).get(root);
    // The slower parser says where a fault is, and takes a byte-order mark and integers of any length.
    if (error != simdjson::SUCCESS && error != simdjson::MEMALLOC)
        error = parser_.parse(parseJson(text).dump()).get(root);
    if (error == simdjson::MEMALLOC) throw std::bad_alloc();
    if (error != simdjson::SUCCESS) refuse("not valid JSON: {}", simdjson::error_message(error));
    return JsonView(root);
}

bool JsonParser::accepts(std::string_view text) {
    return parser_.parse(text.data(), text.size()).error() == simdjson::SUCCESS || Json::accept(text);
}

JsonView JsonParser::parseInParts(std::string text, std::string_view pointer, const std::vector<Parts>& members) {
    namespace ondemand = simdjson::ondemand;
    text.reserve(text.size() + padding);
    std::string rest;
    const char* next = text.data();  // The first byte that is neither in `rest` nor visited.
    const auto takeOut = [&](const Parts& parts, std::string_view key, ondemand::object part) {
        const std::string_view raw = part.raw_json();
        next = raw.data() + raw.size();
        parts.visit(key, parse(raw));
    };
    try {
        ondemand::parser skimmer;
        ondemand::document document = skimmer.iterate(text.data(), text.size(), text.capacity());
        for (ondemand::field member : ondemand::object(document.at_pointer(pointer))) {
            const auto parts = std::ranges::find(members, std::string_view(member.unescaped_key()), &Parts::name);
            if (parts == members.end()) continue;
            const char* opening = member.value().raw_json_token().data();
            rest.append(std::exchange(next, opening + 1), opening + 1);
            if (*opening == '[') {
                for (ondemand::value item : member.value().get_array()) takeOut(*parts, {}, item);
            } else {
                for (ondemand::field item : member.value().get_object()) {
                    const std::string_view key = item.unescaped_key();
                    takeOut(*parts, key, item.value());
                }
            }
        }
    } catch (const simdjson::simdjson_error& error) {
        if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
    }
    return parse(rest.append(next, std::as_const(text).data() + text.size()));
}

}  // namespace tidemark
