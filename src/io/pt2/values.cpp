#include "src/io/pt2/values.h"

#include <algorithm>

#include "src/io/pt2/sympy.h"

namespace tidemark {
namespace {

std::shared_ptr<SizeExpression> namedSize(ExportScope& scope, std::string_view name) {
    auto& formula = scope.sizes[std::string(name)];
    if (!formula) formula = std::make_shared<SizeExpression>(SizeExpression{SizeExpression::Kind::Unsupported});
    return formula;
}

/// The schema's unions are objects with one key.
JsonView::Member onlyMember(JsonView variant) {
    if (!variant.isObject() || variant.size() != 1) refuse("an argument is not an object with one field");
    return variant.members().front();
}

}  // namespace

DType ExportValues::dtype(JsonView scalarType) {
    using enum DType;
    static constexpr DType common[]{UInt8,   Int8,      Int16,     Int32,      Int64, Float16, Float32,
                                    Float64, Complex32, Complex64, Complex128, Bool,  BFloat16};
    const std::int64_t code = scalarType.integer();
    if (code >= 1 && code <= std::ssize(common)) return common[code - 1];
    if (code == 28) return UInt16;
    if (code >= 29 && code <= 33) return Float8;
    if (code == 34) return UInt32;
    if (code == 35) return UInt64;
    refuse("a tensor has the unknown element type {}", code);
}

TensorId ExportValues::tensor(ExportScope& scope, std::string_view name) {
    if (const auto known = scope.tensors.find(name); known != scope.tensors.end()) return known->second;
    described_.add(0);
    return scope.tensors[std::string(name)] = graph_.tensors.add({std::string(name)});
}

std::vector<TensorId> ExportValues::tensorsIn(ExportScope& scope, JsonView argument) {
    const auto [kind, value] = onlyMember(argument);
    std::vector<TensorId> ids;
    const auto add = [&](JsonView reference) { ids.push_back(tensor(scope, reference.at("name").text())); };
    if (kind == "as_tensor") add(value);
    if (kind == "as_tensors") std::ranges::for_each(value.items(), add);
    if (kind == "as_nested_tensors") {
        for (const JsonView list : value.items()) std::ranges::for_each(list.items(), add);
    }
    if (kind == "as_optional_tensor" && value.contains("as_tensor")) add(value.at("as_tensor"));
    if (kind == "as_optional_tensors") {
        for (const JsonView item : value.items())
            item.contains("as_tensor") ? add(item.at("as_tensor")) : ids.push_back({});
    }
    return ids;
}

Argument::Value ExportValues::argument(ExportScope& scope, JsonView argument) {
    const auto [kind, value] = onlyMember(argument);
    if (std::vector<TensorId> ids = tensorsIn(scope, argument); !ids.empty()) {
        return kind.ends_with("tensor") ? Argument::Value(ids.front()) : Argument::Value(std::move(ids));
    }
    if (kind == "as_int" || kind == "as_scalar_type") return Size{value.integer()};
    if (kind == "as_bool") return Size{value.flag() ? 1 : 0};
    if (kind == "as_float" && value.isNumber()) return value.number();
    if (kind == "as_float") return std::numeric_limits<double>::infinity();  // JSON has only a string for it.
    if (kind == "as_string") return value.string();
    if (kind == "as_sym_int") return sizeArgument(scope, value);
    if (kind == "as_memory_format")
        return std::string(value.integer() == 1 ? "contiguous" : value.integer() == 4 ? "preserve" : "channels_last");
    if (kind != "as_ints" && kind != "as_sym_ints") return {};
    std::vector<Size> sizes;
    for (const JsonView item : value.items())
        sizes.push_back(item.isObject() ? sizeArgument(scope, item) : Size{item.integer()});
    return sizes;
}

Size ExportValues::sizeArgument(ExportScope& scope, JsonView symIntArgument) {
    if (symIntArgument.contains("as_int")) return {symIntArgument.at("as_int").integer()};
    return {0, namedSize(scope, symIntArgument.at("as_name").text())};
}

int ExportValues::symbol(std::string_view name) {
    const auto [entry, fresh] = symbols_.try_emplace(std::string(name), static_cast<int>(graph_.symbols.size()));
    if (fresh) graph_.symbols.push_back({.name = entry->first, .label = entry->first, .dependsOnData = true});
    return entry->second;
}

Size ExportValues::unknownSize(std::string_view name) {
    return {0, std::make_shared<SizeExpression>(
                   SizeExpression{.kind = SizeExpression::Kind::Symbol, .symbol = symbol(name)})};
}

Size ExportValues::size(JsonView symInt) {
    if (const auto fixed = symInt.find("as_int")) return {fixed->integer()};
    const JsonView expression = symInt.at("as_expr");
    const std::string_view text = expression.at("expr_str").text();
    auto& formula = formulas_[std::string(text)];
    if (!formula)
        formula =
            std::make_shared<SizeExpression>(parseSympy(text, [this](std::string_view name) { return symbol(name); }));
    const auto hint = expression.find("hint");
    if (!hint || hint->isNull()) return {0, formula};
    const auto exported = hint->at("as_int").integer();
    if (formula->kind == SizeExpression::Kind::Symbol) {
        graph_.symbols[formula->symbol].exported = exported;
        graph_.symbols[formula->symbol].dependsOnData = false;
    }
    return {exported, formula};
}

void ExportValues::describeTensor(ExportScope& scope, std::string_view name, JsonView meta) {
    constexpr std::size_t mostDimensions = 64;
    const TensorId id = tensor(scope, name);
    Tensor& described = graph_.tensors[id];
    // A subgraph describes its operands a second time, and says of none that it needs a gradient.
    described.requiresGrad |= meta.at("requires_grad").flag();
    if (described_[id] != 0) return;
    described_[id] = 1;
    described.dtype = dtype(meta.at("dtype"));
    for (const auto& [key, sizes] : {std::pair("sizes", &described.shape), {"strides", &described.strides}}) {
        const std::vector<JsonView> items = meta.at(key).items();
        sizes->reserve(items.size());
        for (const JsonView each : items) sizes->push_back(size(each));
    }
    if (described.shape.size() > mostDimensions)
        refuse("tensor '{}' has more than {} dimensions", name, mostDimensions);
    if (described.strides.size() != described.shape.size())
        refuse("tensor '{}' is not dense: it has no stride for each dimension", name);
}

void ExportValues::describeSizes(ExportScope& scope, JsonView symIntValues) {
    for (const auto& item : symIntValues.members()) {
        const Size value = size(item.value);
        *namedSize(scope, item.key) =
            value.formula ? *value.formula : SizeExpression{.number = static_cast<double>(value.exported)};
    }
}

void ExportValues::checkAllDescribed() const {
    for (const TensorId id : described_.ids()) {
        if (described_[id] == 0)
            refuse("tensor '{}' is used, but the file does not describe it", graph_.tensors[id].name);
    }
}

}  // namespace tidemark
