#pragma once

#include <functional>
#include <string_view>

#include "analysis/graph/size.h"

namespace tidemark {

/// Reads sympy's `srepr` form, such as "Mul(Integer(2), Symbol('s0', integer=True))". A function that is not known
/// gives an unsupported expression; malformed text throws InputError.
SizeExpression parseSympy(std::string_view text, const std::function<int(std::string_view)>& symbolIndex);

}  // namespace tidemark
