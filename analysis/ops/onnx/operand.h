#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "analysis/graph/graph.h"

namespace tidemark::onnx {

using Numbers = std::vector<double>;

/// Results of up to this many elements are computed while shapes are inferred. Larger ones are real work.
inline constexpr std::int64_t mostFolded = 1024;
inline constexpr int highestRank = 64;

/// A value of an ONNX graph at the user's sizes.
struct Operand {
    Shape shape;
    DType dtype = DType::Float32;
    std::shared_ptr<const Numbers> values;              ///< Its elements, if they follow from constants and shapes.
    std::shared_ptr<const std::vector<Operand>> items;  ///< Set if it is a sequence.
    TensorId tensor;                                    ///< In the lowered graph. A constant gets one when it is read.
    std::string_view name;                              ///< In the file.
    bool present = true;                                ///< False for an optional input that is left out.

    int rank() const { return static_cast<int>(shape.size()); }
    /// These two count a negative dimension from the end, and throw std::out_of_range.
    int axis(std::int64_t dim) const;
    std::int64_t size(std::int64_t dim) const { return shape[axis(dim)]; }
    std::int64_t elements() const;
    /// The product of the sizes of dimensions [begin, end).
    std::int64_t elements(int begin, int end) const;
};

using Operands = std::vector<Operand>;

/// Rounds each number to what the type can hold.
Operand constant(Shape shape, DType dtype, Numbers values);

/// The position of a dimension among `rank`. Throws std::out_of_range.
int axisAmong(std::int64_t dim, int rank);

/// Saturates far above any real size, so that sums of the results cannot overflow.
std::int64_t toSize(double number);
std::int64_t times(std::int64_t a, std::int64_t b);
/// Rounds up. Throws std::out_of_range unless the divisor is positive.
std::int64_t divideUp(std::int64_t a, std::int64_t b);
std::int64_t divideDown(std::int64_t a, std::int64_t b);

/// NumPy's broadcasting. Throws InputError if the shapes do not agree.
Shape broadcastChecked(const Shape& a, const Shape& b);

/// The element at an index of this shape or of one that it is broadcast to.
double elementAt(const Operand& x, const Shape& index);

/// Fills in `result.values` from each index, if the result is small enough and all of `sources` are known.
void fold(Operand& result, std::span<const Operand> sources, const std::function<double(const Shape&)>& element);

/// The type that has this number in ONNX's TensorProto. Throws InputError.
DType dtypeOfCode(std::int64_t code);

}  // namespace tidemark::onnx
