#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "analysis/support/id.h"
#include "src/io/json.h"

// Records as JSON objects. Each record lists its fields once, for both directions:
//     void fieldsOf(auto& field, Is<Record> auto& record) { field("name", record.name); }
// A field that has its default is left out, so a record's defaults are part of the file format.
namespace tidemark::codec {

template <class T, class Record>
concept Is = std::same_as<std::remove_const_t<T>, Record>;

template <class T>
concept HasFields = std::is_class_v<T> && !std::ranges::range<T>;

/// What the file calls each value of an enumeration.
template <class Enum>
std::vector<std::string_view> storedNames();

/// `Self` adds the types that need their own form.
template <class Self>
class Encoder {
public:
    Json encode(bool value) { return value; }
    Json encode(std::signed_integral auto value) { return value; }
    Json encode(double value) { return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value)); }
    Json encode(const std::string& value) { return value; }
    template <class Tag>
    Json encode(Id<Tag> id) {
        return id.value;
    }
    template <class Enum>
    requires std::is_enum_v<Enum> Json encode(Enum value) {
        static const auto names = storedNames<Enum>();
        return names.at(static_cast<std::size_t>(value));
    }
    template <class T>
    Json encode(const std::optional<T>& value) {
        return value ? self().encode(*value) : Json();
    }
    template <std::ranges::range List>
    Json encode(const List& list) {
        Json array = Json::array();
        for (const auto& item : list) array.push_back(self().encode(item));
        return array;
    }
    template <HasFields Record>
    Json encode(const Record& record) {
        static const std::vector<Json> defaults = [this] {
            std::vector<Json> values;
            auto field = [&](const char* /*name*/, const auto& value) { values.push_back(self().encode(value)); };
            const Record blank{};
            fieldsOf(field, blank);
            return values;
        }();
        Json object = Json::object();
        auto field = [&, next = defaults.begin()](const char* name, const auto& value) mutable {
            if (Json json = self().encode(value); json != *next++) object.emplace(name, std::move(json));
        };
        fieldsOf(field, record);
        return object;
    }

    /// Adds a line for each record. Large lists are stored so, and never held as one JSON tree.
    void appendLines(std::string& text, const auto& records) {
        for (const auto& record : records) text.append(lineOf(self().encode(record)));
    }
    static std::string lineOf(const Json& json) {
        return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    }

private:
    Self& self() { return static_cast<Self&>(*this); }
};

/// Throws InputError or a JSON exception for a value of the wrong kind.
template <class Self>
class Decoder {
public:
    void decode(const Json& json, bool& value) { value = json.get<bool>(); }
    template <std::signed_integral Integer>
    void decode(const Json& json, Integer& value) {
        const bool fits = json.is_number_unsigned()
                              ? std::in_range<Integer>(json.get<std::uint64_t>())
                              : json.is_number_integer() && std::in_range<Integer>(json.get<std::int64_t>());
        if (!fits) refuse("{:.40} is not a whole number within range", json.dump());
        value = json.get<Integer>();
    }
    void decode(const Json& json, double& value) {
        value = json == "inf" ? INFINITY : json == "-inf" ? -INFINITY : json.is_string() ? NAN : json.get<double>();
    }
    void decode(const Json& json, std::string& value) { value = json.get<std::string>(); }
    template <class Tag>
    void decode(const Json& json, Id<Tag>& id) {
        decode(json, id.value);
    }
    template <class Enum>
    requires std::is_enum_v<Enum>
    void decode(const Json& json, Enum& value) {
        static const auto names = storedNames<Enum>();
        const auto found = std::ranges::find(names, json.get_ref<const std::string&>());
        if (found == names.end()) refuse("{:.40} is not a known name here", json.dump());
        value = static_cast<Enum>(found - names.begin());
    }
    template <class T>
    void decode(const Json& json, std::optional<T>& value) {
        if (!json.is_null()) self().decode(json, value.emplace());
    }
    template <std::ranges::range List>
    void decode(const Json& json, List& list) {
        list.clear();
        list.reserve(json.size());
        for (const Json& item : json.get_ref<const Json::array_t&>()) self().decode(item, list.emplace_back());
    }
    template <HasFields Record>
    void decode(const Json& json, Record& record) {
        const auto& object = json.get_ref<const Json::object_t&>();
        auto field = [&](const char* name, auto& value) {
            if (const auto found = object.find(name); found != object.end()) self().decode(found->second, value);
        };
        fieldsOf(field, record);
    }

    /// Takes the first line off the text.
    static Json takeLine(std::string_view& text) {
        const std::size_t end = text.find('\n');
        if (end == std::string_view::npos) refuse("a list ends early");
        return parseJson(std::exchange(text, text.substr(end + 1)).substr(0, end));
    }
    void takeLines(std::string_view& text, const Json& count, auto& records, const std::stop_token& stop) {
        constexpr int mostRecords = 10'000'000;
        int left = 0;
        decode(count, left);
        if (left > mostRecords) refuse("a list has more than the limit of {} entries", mostRecords);
        for (; left > 0; --left) {
            throwIfStopped(stop);
            self().decode(takeLine(text), records.emplace_back());
        }
    }

private:
    Self& self() { return static_cast<Self&>(*this); }
};

}  // namespace tidemark::codec
