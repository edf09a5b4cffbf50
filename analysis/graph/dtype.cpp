#include "analysis/graph/dtype.h"

#include <algorithm>
#include <array>

namespace tidemark {
namespace {

struct DTypeFacts {
    std::string_view name;
    int bits;
};

constexpr std::array<DTypeFacts, 23> dtypeFacts{{
    {"bool", 8},     {"int2", 2},     {"uint2", 2},      {"int4", 4},       {"uint4", 4},        {"uint8", 8},
    {"int8", 8},     {"int16", 16},   {"uint16", 16},    {"int32", 32},     {"uint32", 32},      {"int64", 64},
    {"uint64", 64},  {"byte", 8},     {"float4", 4},     {"float8", 8},     {"float16", 16},     {"bfloat16", 16},
    {"float32", 32}, {"float64", 64}, {"complex32", 32}, {"complex64", 64}, {"complex128", 128},
}};

}  // namespace

int byteWidth(DType dtype) {
    return static_cast<int>(packedBytes(dtype, 1));
}

std::int64_t packedBytes(DType dtype, std::int64_t elements) {
    return (elements * dtypeFacts[static_cast<std::size_t>(dtype)].bits + 7) / 8;
}

std::string_view nameOf(DType dtype) {
    return dtypeFacts[static_cast<std::size_t>(dtype)].name;
}

DType promote(DType a, DType b) {
    return a != b && isHalf(a) && isHalf(b) ? DType::Float32 : std::max(a, b);
}

}  // namespace tidemark
