#include "src/io/pt2/values.h"

#include "src/io/pt2/sympy.h"

namespace tidemark {
namespace {

std::shared_ptr<SizeExpression> namedSize(ExportScope& scope, const std::string& name) {
    auto& formula = scope.sizes[name];
    if (!formula) formula = std::make_shared<SizeExpression>(SizeExpression{SizeExpression::Kind::Unsupported});
    return formula;
}

/// The schema's unions are objects with one key.
Json::const_iterator onlyMember(const Json& variant) {
    if (!variant.is_object() || variant.size() != 1) refuse("an argument is not an object with one field");
    return variant.begin();
}

}  // namespace

DType ExportValues::dtype(const Json& scalarType) {
    using enum DType;
    static constexpr DType common[]{UInt8,   Int8,      Int16,     Int32,      Int64, Float16, Float32,
                                    Float64, Complex32, Complex64, Complex128, Bool,  BFloat16};
    const int code = scalarType.get<int>();
    if (code >= 1 && code <= std::ssize(common)) return common[code - 1];
    if (code == 28) return UInt16;
    if (code >= 29 && code <= 33) return Float8;
    if (code == 34) return UInt32;
    if (code == 35) return UInt64;
    refuse("a tensor has the unknown element type {}", code);
}

TensorId ExportValues::tensor(ExportScope& scope, const std::string& name) {
    const auto [entry, fresh] = scope.tensors.try_emplace(name);
    if (fresh) {
        entry->second = graph_.tensors.add({name});
        described_.add(0);
    }
    return entry->second;
}

std::vector<TensorId> ExportValues::tensorsIn(ExportScope& scope, const Json& argument) {
    const auto member = onlyMember(argument);
    std::vector<TensorId> ids;
    const auto add = [&](const Json& reference) {
        ids.push_back(tensor(scope, reference.at("name").get_ref<const std::string&>()));
    };
    if (member.key() == "as_tensor") add(*member);
    if (member.key() == "as_tensors") std::for_each(member->begin(), member->end(), add);
    if (member.key() == "as_nested_tensors") {
        for (const Json& list : *member) std::for_each(list.begin(), list.end(), add);
    }
    if (member.key() == "as_optional_tensor" && member->contains("as_tensor")) add(member->at("as_tensor"));
    if (member.key() == "as_optional_tensors") {
        for (const Json& item : *member) item.contains("as_tensor") ? add(item.at("as_tensor")) : ids.push_back({});
    }
    return ids;
}

Argument::Value ExportValues::argument(ExportScope& scope, const Json& argument) {
    const auto member = onlyMember(argument);
    const std::string& kind = member.key();
    if (std::vector<TensorId> ids = tensorsIn(scope, argument); !ids.empty()) {
        return kind.ends_with("tensor") ? Argument::Value(ids.front()) : Argument::Value(std::move(ids));
    }
    if (kind == "as_int" || kind == "as_scalar_type") return Size{member->get<std::int64_t>()};
    if (kind == "as_bool") return Size{member->get<bool>() ? 1 : 0};
    if (kind == "as_float" && member->is_number()) return member->get<double>();
    if (kind == "as_float") return std::numeric_limits<double>::infinity();  // JSON has only a string for it.
    if (kind == "as_string") return member->get<std::string>();
    if (kind == "as_sym_int") return sizeArgument(scope, *member);
    if (kind == "as_memory_format")
        return std::string(*member == 1 ? "contiguous" : *member == 4 ? "preserve" : "channels_last");
    if (kind != "as_ints" && kind != "as_sym_ints") return {};
    std::vector<Size> sizes;
    for (const Json& item : *member)
        sizes.push_back(item.is_object() ? sizeArgument(scope, item) : Size{item.get<std::int64_t>()});
    return sizes;
}

Size ExportValues::sizeArgument(ExportScope& scope, const Json& symIntArgument) {
    if (symIntArgument.contains("as_int")) return {symIntArgument.at("as_int").get<std::int64_t>()};
    return {0, namedSize(scope, symIntArgument.at("as_name").get_ref<const std::string&>())};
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

Size ExportValues::size(const Json& symInt) {
    if (const auto fixed = symInt.find("as_int"); fixed != symInt.end()) return {fixed->get<std::int64_t>()};
    const Json& expression = symInt.at("as_expr");
    const auto& text = expression.at("expr_str").get_ref<const std::string&>();
    auto& formula = formulas_[text];
    if (!formula)
        formula =
            std::make_shared<SizeExpression>(parseSympy(text, [this](std::string_view name) { return symbol(name); }));
    const auto hint = expression.find("hint");
    if (hint == expression.end() || hint->is_null()) return {0, formula};
    const auto exported = hint->at("as_int").get<std::int64_t>();
    if (formula->kind == SizeExpression::Kind::Symbol) {
        graph_.symbols[formula->symbol].exported = exported;
        graph_.symbols[formula->symbol].dependsOnData = false;
    }
    return {exported, formula};
}

void ExportValues::describeTensor(ExportScope& scope, const std::string& name, const Json& meta) {
    constexpr std::size_t mostDimensions = 64;
    const TensorId id = tensor(scope, name);
    Tensor& described = graph_.tensors[id];
    // A subgraph describes its operands a second time, and says of none that it needs a gradient.
    described.requiresGrad |= meta.at("requires_grad").get<bool>();
    if (described_[id] != 0) return;
    described_[id] = 1;
    described.dtype = dtype(meta.at("dtype"));
    for (const Json& each : meta.at("sizes")) described.shape.push_back(size(each));
    for (const Json& each : meta.at("strides")) described.strides.push_back(size(each));
    if (described.shape.size() > mostDimensions)
        refuse("tensor '{}' has more than {} dimensions", name, mostDimensions);
    if (described.strides.size() != described.shape.size())
        refuse("tensor '{}' is not dense: it has no stride for each dimension", name);
}

void ExportValues::describeSizes(ExportScope& scope, const Json& symIntValues) {
    for (const auto& item : symIntValues.items()) {
        const Size value = size(item.value());
        *namedSize(scope, item.key()) =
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
