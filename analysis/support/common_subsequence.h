#pragma once

#include <span>
#include <vector>

namespace tidemark {

struct IndexPair {
    int a = 0;
    int b = 0;
};

/// Positions of equal items, rising in both sequences. It is a longest such list wherever the sequences differ in
/// at most about two thousand places; beyond that it is pieced together, so that the time stays linear.
std::vector<IndexPair> commonSubsequence(std::span<const int> a, std::span<const int> b);

}  // namespace tidemark
