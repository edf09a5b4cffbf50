#include "analysis/graph/dtype.h"

#include <algorithm>
#include <array>

namespace tidemark {
namespace {

struct DTypeFacts {
    std::string_view name;
    int bytes;
};

constexpr std::array<DTypeFacts, 17> dtypeFacts{{
    {"bool", 1},
    {"uint8", 1},
    {"int8", 1},
    {"int16", 2},
    {"uint16", 2},
    {"int32", 4},
    {"uint32", 4},
    {"int64", 8},
    {"uint64", 8},
    {"float8", 1},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
    {"complex32", 4},
    {"complex64", 8},
    {"complex128", 16},
}};

}  // namespace

int byteWidth(DType dtype) {
    return dtypeFacts[static_cast<std::size_t>(dtype)].bytes;
}

std::string_view nameOf(DType dtype) {
    return dtypeFacts[static_cast<std::size_t>(dtype)].name;
}

DType promote(DType a, DType b) {
    return a != b && isHalf(a) && isHalf(b) ? DType::Float32 : std::max(a, b);
}

}  // namespace tidemark
