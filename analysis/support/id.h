#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace tidemark {

/// An index that only fits its own table. The default value names nothing and is false.
template <class Tag>
struct Id {
    std::int32_t value = -1;

    explicit operator bool() const { return value >= 0; }
    friend bool operator==(Id a, Id b) { return a.value == b.value; }
    friend std::strong_ordering operator<=>(Id a, Id b) { return a.value <=> b.value; }
};

/// A vector indexed by one kind of Id.
template <class Key, class T>
class Table : public std::vector<T> {
public:
    using std::vector<T>::vector;

    decltype(auto) operator[](Key key) { return std::vector<T>::operator[](key.value); }
    decltype(auto) operator[](Key key) const { return std::vector<T>::operator[](key.value); }

    int count() const { return static_cast<int>(this->size()); }

    Key add(T item) {
        this->push_back(std::move(item));
        return Key{count() - 1};
    }

    struct KeyIterator {
        Key key;
        Key operator*() const { return key; }
        void operator++() { ++key.value; }
        bool operator!=(KeyIterator other) const { return key != other.key; }
    };
    struct Keys {
        int count;
        KeyIterator begin() const { return {Key{0}}; }
        KeyIterator end() const { return {Key{count}}; }
    };
    Keys ids() const { return {count()}; }
};

/// The half-open run of positions [begin, end).
struct Range {
    int begin = 0;
    int end = 0;

    int size() const { return end - begin; }
    bool empty() const { return end <= begin; }
    bool contains(int position) const { return begin <= position && position < end; }
    bool contains(Range other) const { return begin <= other.begin && other.end <= end; }
    bool overlaps(Range other) const { return begin < other.end && other.begin < end; }
    bool operator==(const Range&) const = default;
};

}  // namespace tidemark
