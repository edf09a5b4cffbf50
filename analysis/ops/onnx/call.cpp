#include "analysis/ops/onnx/call.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "analysis/ops/onnx/translator.h"
#include "analysis/ops/rule.h"

namespace tidemark {
namespace onnx {

Argument arg(std::string name, std::int64_t value) {
    return {std::move(name), Size{value}};
}

Argument arg(std::string name, const Shape& values) {
    return {std::move(name), fixedSizes(values)};
}

const Operand& Call::x(int input) const {
    if (!has(input)) throw std::out_of_range("input");
    return in[input];
}

const Numbers& Call::numbers(int input) const {
    if (!x(input).values) throw NeedsValues(x(input));
    return *x(input).values;
}

Shape Call::sizes(int input) const {
    Shape result;
    std::ranges::transform(numbers(input), std::back_inserter(result), toSize);
    return result;
}

bool Call::has(std::string_view attribute) const {
    return std::ranges::count(op.arguments, attribute, &Argument::name) > 0;
}

std::int64_t Call::integer(std::string_view attribute, std::int64_t fallback) const {
    const auto* size = argumentAs<Size>(op, attribute);
    return size == nullptr ? fallback : toSize(static_cast<double>(size->exported));
}

Shape Call::integers(std::string_view attribute, int input) const {
    if (has(input)) return sizes(input);
    Shape result;
    if (const auto* list = argumentAs<std::vector<Size>>(op, attribute)) {
        for (const Size& size : *list) result.push_back(toSize(static_cast<double>(size.exported)));
    }
    return result;
}

Numbers Call::floats(std::string_view attribute) const {
    if (const auto* number = argumentAs<double>(op, attribute)) return {*number};
    const auto* list = argumentAs<Numbers>(op, attribute);
    return list == nullptr ? Numbers() : *list;
}

std::string_view Call::text(std::string_view attribute, std::string_view fallback) const {
    const auto* text = argumentAs<std::string>(op, attribute);
    return text == nullptr ? fallback : *text;
}

DType Call::dtype(std::string_view attribute, DType fallback) const {
    const std::int64_t code = integer(attribute, 0);
    return code == 0 ? fallback : dtypeOfCode(code);
}

Operand& Call::result(Shape shape, DType dtype) {
    if (std::ssize(shape) > highestRank) refuse("its result has more than {} dimensions", highestRank);
    elementsOf(shape);
    return out.emplace_back(Operand{std::move(shape), dtype});
}

Operand Call::emit(std::string_view type, const Operands& inputs, const Operand& like, Arguments arguments) {
    return translator.emit(type, inputs, {like}, std::move(arguments)).front();
}

void Call::give(std::string_view type, const Operands& inputs, Arguments arguments) {
    out.at(0) = emit(type, inputs, out.at(0), std::move(arguments));
}

void Call::giveAll(std::string_view type, const Operands& inputs, Arguments arguments) {
    out = translator.emit(type, inputs, out, std::move(arguments));
}

void Call::giveKernel(const Operands& inputs, double matrixFlops, double extraBytes) {
    giveAll("layer", inputs,
            {{"kernel", op.type}, {"saves", "input"}, {"flops", matrixFlops}, arg("extra", toSize(extraBytes))});
}

void Call::giveProduct(std::int64_t terms) {
    giveKernel(in, 2.0 * static_cast<double>(out.at(0).elements()) * static_cast<double>(terms));
}

Argument Call::named(std::string name, const Operand& operand) {
    return {std::move(name), operand.present ? Argument::Value(translator.tensorOf(operand)) : Argument::Value()};
}

Operand Call::reshaped(const Operand& operand, Shape shape) {
    if (elementsOf(shape) != operand.elements())
        refuse("shape {} cannot become {}", formatShape(operand.shape), formatShape(shape));
    return shape == operand.shape ? operand : emit("reshape", {operand}, {std::move(shape), operand.dtype});
}

Operand Call::permuted(const Operand& operand, const Shape& order) {
    if (std::ssize(order) != operand.rank()) throw std::out_of_range("order");
    Shape shape;
    for (const std::int64_t dim : order) shape.push_back(operand.size(dim));
    return emit("permute", {operand}, {std::move(shape), operand.dtype}, {arg("dims", order)});
}

Operand Call::transposed(const Operand& operand) {
    Shape order(operand.rank());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[operand.axis(-1)], order[operand.axis(-2)]);
    return permuted(operand, order);
}

Action as(std::string_view type, int inputs) {
    return [type, inputs](Call& c) {
        c.give(type, {c.in.begin(), c.in.begin() + std::min<std::int64_t>(inputs, std::ssize(c.in))});
    };
}

void asKernel(Call& c) {
    c.giveKernel(c.in);
}

void likeInput(Call& c) {
    c.result(c.x().shape);
}

void add(RuleTable& table, std::initializer_list<std::string_view> types, const Action& infer, const Action& lower) {
    // In a graph that states its shapes, one of these names is an operator like any unknown one.
    const Rule rule{.lower = [](Invocation&) { return Values(); },
                    .onnx = std::make_shared<const OnnxRule>(OnnxRule{infer, lower})};
    for (const std::string_view type : types) table.add(type, rule);
}

}  // namespace onnx

void addOnnxRules(RuleTable& table) {
    using namespace onnx;
    for (const auto family : {addElementwiseRules, addReshapingRules, addIndexingRules, addReducingRules,
                              addImagingRules, addLayerRules, addTransformerRules, addControlRules}) {
        family(table);
    }
}

}  // namespace tidemark
