#pragma once

#include <simdjson.h>

#include <functional>
#include <optional>
#include <vector>

#include "analysis/support/error.h"

// JSON for the readers of graphs, whose files can have hundreds of megabytes. It is read-only, and several times as
// quick as a tree of `Json`.
namespace tidemark {

/// A value of a parsed text. Asking for what it is not throws InputError.
class JsonView {
public:
    explicit JsonView(simdjson::dom::element element) : element_(element) {}

    bool isNull() const { return element_.is_null(); }
    bool isFlag() const { return element_.is_bool(); }
    bool isInteger() const { return element_.is_int64() || element_.is_uint64(); }
    bool isNumber() const { return element_.is_number(); }
    bool isText() const { return element_.is_string(); }
    bool isList() const { return element_.is_array(); }
    bool isObject() const { return element_.is_object(); }

    bool flag() const { return as<bool>("true or false"); }
    /// Any number, cut to a whole one within range.
    std::int64_t integer() const;
    double number() const { return as<double>("a number"); }
    std::string_view text() const { return as<std::string_view>("text"); }
    std::string string() const { return std::string(text()); }

    struct Member;
    std::vector<JsonView> items() const;
    std::vector<Member> members() const;  ///< In the order of the text.

    /// Of a list or an object.
    std::size_t size() const;
    /// These take time in proportion to the size. Only an object has keys; of two equal ones, the last counts.
    std::optional<JsonView> find(std::string_view key) const;
    bool contains(std::string_view key) const { return find(key).has_value(); }
    JsonView at(std::string_view key) const;
    JsonView item(std::size_t index) const;
    /// Empty unless there is such a member and it is text.
    std::string_view textAt(std::string_view key) const;

    std::string dump() const { return simdjson::minify(element_); }

private:
    template <class Value>
    Value as(const char* what) const {
        Value value{};
        if (element_.get(value) != simdjson::SUCCESS) refuseAs(what);
        return value;
    }
    [[noreturn]] void refuseAs(const char* what) const;

    simdjson::dom::element element_;
};

struct JsonView::Member {
    std::string_view key;
    JsonView value;
};

/// As the one for `Json`.
void allowOnlyKeys(JsonView object, std::initializer_list<std::string_view> keys, std::string_view what);

/// Its views last until its next text. It accepts and refuses what `parseJson` does.
class JsonParser {
public:
    /// A text with this much spare capacity is not copied by `parseInParts`.
    static constexpr std::size_t padding = simdjson::SIMDJSON_PADDING;

    JsonParser();

    JsonView parse(std::string_view text);
    bool accepts(std::string_view text);

    /// `key` is empty in a list.
    using Visit = std::function<void(std::string_view key, JsonView part)>;
    struct Parts {
        std::string_view name;
        Visit visit;
    };
    /// Saves memory: the objects in these members of the object at `pointer` are visited one by one, and are missing
    /// from the result. Whatever cannot be taken out so stays in it.
    JsonView parseInParts(std::string text, std::string_view pointer, const std::vector<Parts>& members);

private:
    simdjson::dom::parser parser_;
};

}  // namespace tidemark
