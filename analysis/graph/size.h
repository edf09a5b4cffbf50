#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace tidemark {

using Shape = std::vector<std::int64_t>;

/// Arithmetic on symbolic sizes.
struct SizeExpression {
    enum class Kind : std::uint8_t {
        Number,
        Symbol,
        Add,
        Multiply,
        Power,
        FloorDivide,
        Modulo,
        Min,
        Max,
        Divide,
        Floor,
        Ceil,
        Truncate,
        Unsupported
    };

    Kind kind = Kind::Number;
    double number = 0;
    int symbol = -1;  ///< Index into Graph::symbols.
    std::vector<SizeExpression> operands;

    /// NaN if the expression is unsupported or undefined at these values.
    double evaluate(std::span<const std::int64_t> symbols) const;
};

/// A size as exported, and the formula for it if it is symbolic.
struct Size {
    std::int64_t exported = 0;
    std::shared_ptr<const SizeExpression> formula;
};

struct Symbol {
    std::string name;   ///< As in the file: "s53".
    std::string label;  ///< For people: "batch". Symbols that share a label are one size.
    std::int64_t exported = 0;
    std::int64_t min = 1;
    std::int64_t max = INT64_MAX;
    bool dependsOnData = false;
};

std::string formatShape(const Shape& shape);  ///< "4 × 512 × 64", or "scalar".

}  // namespace tidemark
