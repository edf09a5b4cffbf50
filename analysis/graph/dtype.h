#pragma once

#include <cstdint>
#include <string_view>

namespace tidemark {

/// In order of type promotion, apart from the two 16-bit floats, which promote to Float32.
enum class DType : std::uint8_t {
    Bool,
    UInt8,
    Int8,
    Int16,
    UInt16,
    Int32,
    UInt32,
    Int64,
    UInt64,
    Float8,
    Float16,
    BFloat16,
    Float32,
    Float64,
    Complex32,
    Complex64,
    Complex128,
};

int byteWidth(DType dtype);
std::string_view nameOf(DType dtype);  ///< As PyTorch spells it: "bfloat16".
DType promote(DType a, DType b);

/// Whether a tensor of this type can carry a gradient.
inline bool isFloating(DType dtype) {
    return dtype >= DType::Float8;
}

inline bool isHalf(DType dtype) {
    return dtype == DType::Float16 || dtype == DType::BFloat16;
}

}  // namespace tidemark
