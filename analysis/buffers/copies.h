#pragma once

#include "analysis/buffers/uses.h"

namespace tidemark {

enum class Remedy : std::uint8_t {
    None,
    WriteInPlace,  ///< The producers of a concatenation could write straight into it.
    KeepLayout,    ///< It copies only because an earlier view left the elements out of order.
};

/// An operator that only rearranges elements, or one that had to rearrange an operand before its real work.
struct LayoutVerdict {
    OpId op;
    bool copies = false;
    bool hidden = false;  ///< The copy is inside another operator, such as a matrix product.
    Bytes bytes = 0;      ///< Allocated by the copy.
    double seconds = 0;
    Remedy remedy = Remedy::None;
    Bytes avoidableBytes = 0;  ///< The part of `bytes` that need not be copied.
    OpId cause;                ///< For KeepLayout: the transpose, slice or expand.
};

struct LayoutReport {
    std::vector<LayoutVerdict> verdicts;  ///< In execution order.
    int views = 0;
    int copies = 0;
    Bytes copiedBytes = 0;
    Bytes avoidableBytes = 0;
    double seconds = 0;
};

/// Of the forward pass, from the strides that eager PyTorch gives each tensor.
LayoutReport viewsAndCopies(const Uses& uses);

/// "forced by transpose_3", "2.00 MiB can be made in place"; empty without a remedy.
std::string describeRemedy(const Graph& graph, const LayoutVerdict& verdict);

}  // namespace tidemark
