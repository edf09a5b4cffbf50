#include "src/io/pt2/sympy.h"

#include <map>

#include "analysis/support/error.h"
#include "analysis/support/text.h"

namespace tidemark {
namespace {

class SympyParser {
public:
    using Kind = SizeExpression::Kind;

    SympyParser(std::string_view text, const std::function<int(std::string_view)>& symbolIndex)
        : whole_(text), rest_(text), symbolIndex_(symbolIndex) {}

    SizeExpression expression(int depth) {
        constexpr int deepest = 100;
        const std::string_view word = takeUntil("(),");
        if (depth > deepest) malformed();
        if (!take('(')) return atom(word);
        if (word == "Symbol") {
            const std::string_view name = unquoted(takeUntil(",)"));
            takeUntil(")");
            if (!take(')')) malformed();
            return {.kind = Kind::Symbol, .symbol = symbolIndex_(name)};
        }
        SizeExpression call{kindOf(word)};
        do {
            call.operands.push_back(expression(depth + 1));
        } while (take(','));
        if (!take(')')) malformed();
        const bool wrapper = word == "Integer" || word == "Float" || word == "ToFloat" || word == "Identity";
        if (wrapper) return std::move(call.operands.front());
        if (word == "CeilDiv") return {.kind = Kind::Ceil, .operands = {call}};
        return call;
    }

private:
    static Kind kindOf(std::string_view function) {
        static const std::map<std::string_view, Kind> kinds{
            {"Add", Kind::Add},
            {"Mul", Kind::Multiply},
            {"Pow", Kind::Power},
            {"PowByNatural", Kind::Power},
            {"FloatPow", Kind::Power},
            {"FloorDiv", Kind::FloorDivide},
            {"CleanDiv", Kind::FloorDivide},
            {"Mod", Kind::Modulo},
            {"PythonMod", Kind::Modulo},
            {"Min", Kind::Min},
            {"Max", Kind::Max},
            {"Rational", Kind::Divide},
            {"IntTrueDiv", Kind::Divide},
            {"FloatTrueDiv", Kind::Divide},
            {"CeilDiv", Kind::Divide},
            {"floor", Kind::Floor},
            {"FloorToInt", Kind::Floor},
            {"ceiling", Kind::Ceil},
            {"CeilToInt", Kind::Ceil},
            {"TruncToInt", Kind::Truncate},
        };
        const auto found = kinds.find(function);
        return found == kinds.end() ? Kind::Unsupported : found->second;
    }

    static std::string_view unquoted(std::string_view word) {
        return word.size() >= 2 && word.front() == '\'' ? word.substr(1, word.size() - 2) : word;
    }

    static SizeExpression atom(std::string_view word) {
        const auto number = parseNumber<double>(unquoted(word));
        return {number ? Kind::Number : Kind::Unsupported, number.value_or(0)};
    }

    std::string_view takeUntil(std::string_view stops) {
        while (take(' ')) {
        }
        const std::string_view word = rest_.substr(0, rest_.find_first_of(stops));
        rest_.remove_prefix(word.size());
        return word;
    }

    bool take(char expected) {
        if (!rest_.starts_with(expected)) return false;
        rest_.remove_prefix(1);
        return true;
    }

    [[noreturn]] void malformed() const { refuse("the symbolic size '{}' cannot be read", whole_.substr(0, 100)); }

    std::string_view whole_;
    std::string_view rest_;
    const std::function<int(std::string_view)>& symbolIndex_;
};

}  // namespace

SizeExpression parseSympy(std::string_view text, const std::function<int(std::string_view)>& symbolIndex) {
    return SympyParser(text, symbolIndex).expression(0);
}

}  // namespace tidemark
