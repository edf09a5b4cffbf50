#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <stop_token>
#include <string_view>
#include <vector>

namespace tidemark {

inline constexpr std::size_t largestPickle = std::size_t{4} << 30;
inline constexpr int mostPickledObjects = 100'000'000;
inline constexpr int deepestPickle = 64;

/// A Python pickle of protocol 2 to 5, read as data: numbers, strings, lists, tuples and dicts. Whatever would import
/// or call is refused. The bytes must outlive it. Objects may be shared and may hold themselves, so whoever walks them
/// must bound the walk.
class Pickle {
public:
    enum class Kind : std::uint8_t { Other, Small, Integer, Text, List, Dict };

    /// A handle. Tuples are lists, booleans are integers, and None, floats and bytes are all `Other`.
    struct Value {
        std::uint32_t bits = 0;

        Kind kind() const { return static_cast<Kind>(bits & 7); }
        /// Among those of its kind; lists and dicts count together.
        std::uint32_t index() const { return bits >> 3; }
    };

    /// Throws InputError.
    explicit Pickle(std::string_view bytes, const std::stop_token& stop = {});

    Value root() const { return root_; }
    std::optional<std::int64_t> integer(Value value) const {
        if (value.kind() == Kind::Small) return value.index();
        return value.kind() == Kind::Integer ? std::optional(integers_[value.index()]) : std::nullopt;
    }
    /// Empty for anything else.
    std::string_view text(Value value) const { return value.kind() == Kind::Text ? texts_[value.index()] : ""; }
    /// A list's items, or a dict's keys and values in turn. Short lists of the same objects share their storage.
    std::span<const Value> items(Value value) const;
    std::size_t textCount() const { return texts_.size(); }

private:
    class Machine;

    /// A stretch of `items_`, or if it was filled in several batches, one of `grown_`.
    struct Container {
        std::uint32_t start = 0;
        std::uint32_t count = 0;
    };
    static constexpr std::uint32_t isGrown = UINT32_MAX;  ///< As a count.

    Value root_;
    std::vector<std::int64_t> integers_;
    std::vector<std::string_view> texts_;
    std::vector<Container> containers_;
    std::vector<Value> items_;
    std::vector<std::vector<Value>> grown_;
};

}  // namespace tidemark
