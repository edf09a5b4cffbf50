#include "src/io/layers/fields.h"

#include <fmt/format.h>

#include <cmath>

#include "analysis/graph/arguments.h"
#include "analysis/graph/layout.h"
#include "analysis/support/text.h"

namespace tidemark::layers {
namespace {

std::string shown(JsonView value) {
    return fmt::format("{:.60}", value.dump());
}

/// `show` gives the value for a message.
std::int64_t countOf(std::optional<double> number, const auto& show) {
    if (!number || !(*number >= 0) || *number != std::floor(*number))
        refuse("{} is not a whole number from 0 up", show());
    if (*number > 0x1p52) refuse("{} is too large", show());
    return static_cast<std::int64_t>(*number);
}

std::int64_t asCount(JsonView value) {
    return countOf(
        value.isNumber() ? value.number() : parseNumber<double>(value.isText() ? squeezed(value.text()) : ""),
        [&] { return shown(value); });
}

std::size_t choiceOf(std::string_view word, std::span<const std::string_view> choices) {
    const auto found = std::ranges::find(choices, squeezed(word));
    if (found == choices.end()) refuse("\"{:.60}\" is not one of {}", word, fmt::join(choices, ", "));
    return found - choices.begin();
}

}  // namespace

std::string asText(JsonView value) {
    if (value.isInteger()) return value.dump();
    if (!value.isText()) refuse("{} is not text", shown(value));
    return value.string();
}

std::vector<std::string> asNames(JsonView value) {
    if (!value.isList()) return {asText(value)};
    std::vector<std::string> names;
    std::ranges::transform(value.items(), std::back_inserter(names), asText);
    return names;
}

std::size_t asChoice(JsonView value, std::span<const std::string_view> choices) {
    return choiceOf(asText(value), choices);
}

bool asFlag(JsonView value) {
    static constexpr std::string_view words[]{"false", "true"};
    return value.isFlag() ? value.flag() : asChoice(value, words) == 1;
}

Bytes asBytes(JsonView value) {
    if (!value.isText()) return asCount(value);
    const std::string text = squeezed(asText(value));
    if (!text.empty() && std::isdigit(static_cast<unsigned char>(text.back())) != 0 &&
        text.find(',') == std::string::npos)
        return asCount(value);
    const bool zero = text.starts_with('0') && text.find_first_of("123456789") == std::string::npos;
    return zero ? 0 : parseBytes(asText(value));
}

Cost asCost(JsonView value) {
    static constexpr std::pair<std::string_view, Cost> units[]{{"", {1}},
                                                               {"s", {1}},
                                                               {"ms", {1e-3}},
                                                               {"us", {1e-6}},
                                                               {"µs", {1e-6}},
                                                               {"μs", {1e-6}},
                                                               {"ns", {1e-9}},
                                                               {"flop", {1, false}},
                                                               {"kflop", {1e3, false}},
                                                               {"mflop", {1e6, false}},
                                                               {"gflop", {1e9, false}},
                                                               {"tflop", {1e12, false}},
                                                               {"pflop", {1e15, false}}};
    std::string text = squeezed(value.isText() ? asText(value) : value.dump());
    if (text.ends_with("flops")) text.pop_back();
    const std::size_t unitStart = text.find_last_of("0123456789.") + 1;
    const auto* unit = std::ranges::find(units, text.substr(unitStart), [](const auto& entry) { return entry.first; });
    const auto number = parseNumber<double>(std::string_view(text).substr(0, unitStart));
    if (!number || unit == std::end(units) || !(*number >= 0))
        refuse("{} is not a cost such as \"2.5 ms\", \"40 GFLOP\" or 0.0025 (seconds)", shown(value));
    const Cost cost{*number * unit->second.amount, unit->second.isTime};
    if (cost.amount > 1e24) refuse("{} is too large", shown(value));
    return cost;
}

Shape asShape(JsonView value) {
    constexpr std::size_t highestRank = 64;
    Shape shape;
    if (value.isList()) {
        std::ranges::transform(value.items(), std::back_inserter(shape), asCount);
    } else {
        const std::string text = squeezed(asText(value));
        for (std::size_t from = 0; from <= text.size();) {
            const std::string size = text.substr(from, text.find('x', from) - from);
            shape.push_back(countOf(parseNumber<double>(size), [&] { return fmt::format("\"{:.60}\"", size); }));
            from += size.size() + 1;
        }
    }
    if (shape.size() > highestRank) refuse("it has more than {} dimensions", highestRank);
    return shape;
}

DType asDType(JsonView value) {
    using enum DType;
    static constexpr std::pair<std::string_view, DType> aliases[]{
        {"fp32", Float32}, {"float", Float32}, {"fp16", Float16},   {"half", Float16}, {"bf16", BFloat16},
        {"fp8", Float8},   {"fp64", Float64},  {"double", Float64}, {"long", Int64}};
    std::string name = squeezed(asText(value));
    if (name.starts_with("torch.")) name.erase(0, name.find('.') + 1);
    for (const auto& [alias, dtype] : aliases) {
        if (name == alias) return dtype;
    }
    static const auto names = [] {
        std::vector<std::string_view> all;
        for (int code = 0; code <= static_cast<int>(Complex128); ++code)
            all.push_back(nameOf(static_cast<DType>(code)));
        return all;
    }();
    return static_cast<DType>(choiceOf(name, names));
}

Tensor describedTensor(JsonView entry, std::string name) {
    const auto shape = field(entry, "shape", asShape);
    const auto bytes = field(entry, "activation", asBytes);
    if (!shape && !bytes) refuse("it needs an activation size, or a shape");
    const auto dtype = field(entry, "dtype", asDType);
    const Layout dense =
        shape ? contiguousLayout(*shape, dtype.value_or(DType::Float32))
              : contiguousLayout({*bytes / byteWidth(dtype.value_or(DType::Opaque))}, dtype.value_or(DType::Opaque));
    if (const Bytes size = packedBytes(dense.dtype, dense.elements()); bytes && *bytes != size)
        refuse("its activation is {} bytes, but its shape and dtype come to {}", *bytes, size);
    const Shape strides = field(entry, "strides", asShape).value_or(dense.strides);
    if (strides.size() != dense.shape.size()) refuse("it needs one stride for each dimension");
    for (std::size_t dim = 0; dim < strides.size(); ++dim) elementsOf({strides[dim], dense.shape[dim]});
    return {.name = std::move(name),
            .dtype = dense.dtype,
            .shape = fixedSizes(dense.shape),
            .strides = fixedSizes(strides)};
}

void stateCosts(JsonView entry, Op& op) {
    static constexpr std::string_view savable[]{"output", "input", "both", "nothing"};
    const auto forward = field(entry, "forward", asCost);
    auto backward = field(entry, "backward", asCost);
    if (forward && !backward) backward = Cost{2 * forward->amount, forward->isTime};
    if (forward && forward->isTime) op.forwardSeconds = forward->amount;
    if (backward && backward->isTime) op.backwardSeconds = backward->amount;
    const auto state = [&](const char* key, Argument::Value value) {
        if (op.type != "layer") refuse("only a layer without an op can state {}; {} has its own rule", key, op.type);
        op.arguments.push_back({key, std::move(value)});
    };
    if (forward && !forward->isTime) state("flops", forward->amount);
    if (backward && !backward->isTime) state("backward_flops", backward->amount);
    if (const auto saves = field(entry, "saves", [](JsonView value) { return asChoice(value, savable); }))
        state("saves", std::string(savable[*saves]));
    for (const char* key : {"extra", "gradient"}) {
        if (const auto bytes = field(entry, key, asBytes)) state(key, Size{*bytes});
    }
    if (!entry.contains("op") && field(entry, "trainable", asFlag).value_or(true)) state("trains", Size{1});
}

std::string frameName(std::string_view path, int ordinal) {
    return ordinal == 0 && pathOfFrame(path) == path ? std::string(path) : fmt::format("{}@{}", path, ordinal);
}

std::string_view pathOfFrame(std::string_view frame) {
    const std::size_t mark = frame.rfind('@');
    return mark != std::string_view::npos && parseNumber<int>(frame.substr(mark + 1)) ? frame.substr(0, mark) : frame;
}

}  // namespace tidemark::layers
