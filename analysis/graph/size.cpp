#include "analysis/graph/size.h"

#include <fmt/format.h>

#include <cmath>

namespace tidemark {

double SizeExpression::evaluate(std::span<const std::int64_t> symbols) const {
    if (kind == Kind::Number) return number;
    if (kind == Kind::Symbol) return static_cast<double>(symbols[symbol]);
    if (kind == Kind::Unsupported || operands.empty()) return NAN;
    double result = operands.front().evaluate(symbols);
    if (kind == Kind::Floor) return std::floor(result);
    if (kind == Kind::Ceil) return std::ceil(result);
    if (kind == Kind::Truncate) return std::trunc(result);
    for (const SizeExpression& operand : std::span(operands).subspan(1)) {
        const double other = operand.evaluate(symbols);
        if (std::isnan(result) || std::isnan(other)) return NAN;
        switch (kind) {
            case Kind::Add:
                result += other;
                break;
            case Kind::Multiply:
                result *= other;
                break;
            case Kind::Power:
                result = std::pow(result, other);
                break;
            case Kind::FloorDivide:
                result = std::floor(result / other);
                break;
            case Kind::Modulo:
                result -= other * std::floor(result / other);
                break;
            case Kind::Min:
                result = std::min(result, other);
                break;
            case Kind::Max:
                result = std::max(result, other);
                break;
            default:
                result /= other;
                break;
        }
    }
    return result;
}

std::string formatShape(const Shape& shape) {
    return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, " × "));
}

}  // namespace tidemark
