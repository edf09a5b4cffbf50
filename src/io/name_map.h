#pragma once

#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

#include <string>
#include <string_view>

// For the names of a graph's tensors and operators. With 100,000 of them, the standard's linked nodes cost `analyze` a
// tenth of its time. An insertion moves the entries.
namespace tidemark {

struct NameHash {
    using is_transparent = void;
    std::size_t operator()(std::string_view name) const { return std::hash<std::string_view>()(name); }
};

template <class Value, class Name = std::string>
using NameMap = tsl::robin_map<Name, Value, NameHash, std::equal_to<>, std::allocator<std::pair<Name, Value>>, true>;

using NameSet = tsl::robin_set<std::string, NameHash, std::equal_to<>, std::allocator<std::string>, true>;

}  // namespace tidemark
