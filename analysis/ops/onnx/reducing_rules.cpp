// ONNX's reductions, scans, softmax and losses.
#include <algorithm>
#include <numeric>

#include "analysis/ops/onnx/call.h"

namespace tidemark::onnx {
namespace {

using Reducer = double (*)(double, double);

Shape reducedAxes(const Call& c) {
    Shape axes = c.op.type.starts_with("Arg") ? Shape{c.integer("axis", 0)} : c.integers("axes", 1);
    if (axes.empty() && c.integer("noop_with_empty_axes", 0) == 0) {
        axes.resize(c.x().rank());
        std::iota(axes.begin(), axes.end(), 0);
    }
    return axes;
}

Operand& reduce(Call& c, DType dtype) {
    Shape shape = c.x().shape;
    for (const std::int64_t axis : reducedAxes(c)) shape[c.x().axis(axis)] = c.integer("keepdims", 1) != 0 ? 1 : -1;
    std::erase(shape, -1);
    return c.result(std::move(shape), dtype);
}

void addReduction(RuleTable& table, std::string_view type, std::string_view aten, Reducer reducer = nullptr) {
    const auto infer = [reducer](Call& c) {
        Operand& result = reduce(c, c.x().dtype);
        if (reducer == nullptr || result.elements() != 1 || c.x().elements() == 0) return;
        fold(result, c.in, [&](const Shape&) {
            const Numbers& all = c.numbers(0);
            return std::accumulate(all.begin() + 1, all.end(), all.front(), reducer);
        });
    };
    const auto lower = [aten](Call& c) {
        if (c.has(1) && !c.x(1).values) return asKernel(c);
        if (const Shape axes = reducedAxes(c); !axes.empty()) return c.give(aten, {c.x()}, {arg("dim", axes)});
        c.out.at(0) = c.x();
    };
    add(table, {type}, infer, lower);
}

void inferCumSum(Call& c) {
    Operand& result = c.result(c.x().shape);
    if (result.rank() != 1 || c.integer("exclusive", 0) != 0 || c.integer("reverse", 0) != 0) return;
    double total = 0;
    fold(result, c.in, [&](const Shape& at) { return total += elementAt(c.x(), at); });
}

void inferLoss(Call& c) {
    c.result(c.text("reduction", "mean") == "none" ? c.x(1).shape : Shape());
    likeInput(c);
}

}  // namespace

void addReducingRules(RuleTable& table) {
    addReduction(table, "ReduceSum", "sum", [](double a, double b) { return a + b; });
    addReduction(table, "ReduceProd", "prod", [](double a, double b) { return a * b; });
    addReduction(table, "ReduceMax", "amax", [](double a, double b) { return std::max(a, b); });
    addReduction(table, "ReduceMin", "amin", [](double a, double b) { return std::min(a, b); });
    addReduction(table, "ReduceMean", "mean");
    addReduction(table, "ReduceLogSum", "sum");
    addReduction(table, "ReduceLogSumExp", "logsumexp");
    for (const std::string_view type : {"ReduceL1", "ReduceL2", "ReduceSumSquare"})
        addReduction(table, type, "linalg_vector_norm");
    add(
        table, {"ArgMax", "ArgMin"}, [](Call& c) { reduce(c, DType::Int64); }, as("argmax"));
    add(table, {"CumSum"}, inferCumSum, as("cumsum", 1));
    add(table, {"CumProd"}, likeInput, as("cumprod", 1));
    add(table, {"Softmax"}, likeInput, as("softmax"));
    add(table, {"LogSoftmax"}, likeInput, as("log_softmax"));
    add(table, {"Hardmax"}, likeInput, asKernel);
    add(table, {"SoftmaxCrossEntropyLoss"}, inferLoss, as("cross_entropy_loss", 2));
    add(table, {"NegativeLogLikelihoodLoss"}, inferLoss, as("nll_loss", 2));
}

}  // namespace tidemark::onnx
