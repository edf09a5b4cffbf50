#pragma once

#include <stdexcept>

#include "analysis/ops/tracer.h"

namespace tidemark {

inline Values joined(std::initializer_list<Values> lists) {
    Values all;
    for (const Values& list : lists) all.insert(all.end(), list.begin(), list.end());
    return all;
}

/// Throws std::out_of_range.
inline Values partOf(const Values& values, std::size_t begin, std::size_t end) {
    if (begin > end || end > values.size()) throw std::out_of_range("results");
    return {values.begin() + begin, values.begin() + end};
}

}  // namespace tidemark
