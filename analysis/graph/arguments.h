#pragma once

#include <algorithm>
#include <string_view>

#include "analysis/graph/graph.h"

namespace tidemark {

/// Null if the operator has no such argument, or has it as another type.
template <class T>
const T* argumentAs(const Op& op, std::string_view name) {
    const auto found = std::ranges::find(op.arguments, name, &Argument::name);
    return found == op.arguments.end() ? nullptr : std::get_if<T>(&found->value);
}

inline std::vector<Size> fixedSizes(const Shape& values) {
    std::vector<Size> sizes;
    sizes.reserve(values.size());
    for (const std::int64_t value : values) sizes.push_back({value});
    return sizes;
}

}  // namespace tidemark
