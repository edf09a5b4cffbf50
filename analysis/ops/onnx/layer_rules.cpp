// ONNX's matrix products, normalisations and recurrent layers.
#include <algorithm>
#include <map>
#include <stdexcept>

#include "analysis/graph/layout.h"
#include "analysis/ops/onnx/call.h"
#include "analysis/ops/onnx/translator.h"

namespace tidemark::onnx {
namespace {

Shape productShape(Shape a, Shape b) {
    if (a.empty() || b.empty()) throw std::out_of_range("rank");
    if (a.back() != b[b.size() == 1 ? 0 : b.size() - 2])
        refuse("shapes {} and {} cannot be multiplied", formatShape(a), formatShape(b));
    Shape own;
    if (a.size() > 1) own.push_back(a[a.size() - 2]);
    if (b.size() > 1) own.push_back(b.back());
    for (Shape* operand : {&a, &b}) operand->resize(std::max<std::size_t>(operand->size(), 2) - 2);
    Shape shape = broadcastChecked(a, b);
    shape.insert(shape.end(), own.begin(), own.end());
    return shape;
}

void inferGemm(Call& c) {
    const auto oriented = [&](int input, std::string_view flag) {
        Shape shape = c.x(input).shape;
        if (c.integer(flag, 0) != 0) std::swap(shape[c.x(input).axis(-1)], shape[c.x(input).axis(-2)]);
        return shape;
    };
    c.result(productShape(oriented(0, "transA"), oriented(1, "transB")));
}

void lowerGemm(Call& c) {
    const Operand a = c.integer("transA", 0) != 0 ? c.transposed(c.x(0)) : c.x(0);
    const Operand b = c.integer("transB", 0) != 0 ? c.transposed(c.x(1)) : c.x(1);
    if (c.has(2) && (a.rank() != 2 || b.rank() != 2)) throw std::out_of_range("rank");
    c.give(c.has(2) ? "addmm" : "matmul", c.has(2) ? Operands{c.x(2), a, b} : Operands{a, b});
    if (!c.has(foldedBatchNorm) || !c.translator.training()) return;
    c.give("batch_norm", {c.out[0]});
    c.translator.assume("Each BatchNorm that the exporter folded into a linear layer is put back.");
}

void lowerFusedProduct(Call& c) {
    c.giveProduct(c.x().size(-1));
}

/// A product with a weight that is packed, so that only the kernel's own attributes give its size.
void addPackedProduct(RuleTable& table, std::initializer_list<std::string_view> types,
                      std::int64_t (*columns)(const Call&), DType (*dtype)(const Call&)) {
    const auto infer = [=](Call& c) { c.result(productShape(c.x().shape, {c.x().size(-1), columns(c)}), dtype(c)); };
    add(table, types, infer, lowerFusedProduct);
}

/// An Einsum's equation with its result spelled out, the result's shape, and the size of its whole index space.
struct Contraction {
    std::string equation;
    Shape shape;
    double terms = 1;

    explicit Contraction(const Call& c) : equation(c.text("equation", "")) {
        std::erase(equation, ' ');
        const std::string left = equation.substr(0, equation.find("->"));
        std::map<char, std::int64_t> sizes;
        Shape dots;
        std::size_t from = 0;
        for (const Operand& x : c.in) {
            std::string term = left.substr(from, left.find(',', from) - from);
            from += term.size() + 1;
            Shape own = x.shape;
            if (const std::size_t at = term.find("...");
                at != std::string::npos && term.erase(at, 3).size() <= own.size()) {
                const auto begin = own.begin() + static_cast<int>(at);
                const auto end = begin + (std::ssize(own) - std::ssize(term));
                dots = broadcastChecked(dots, {begin, end});
                own.erase(begin, end);
            }
            if (term.size() != own.size())
                refuse("its equation does not fit an input of shape {}", formatShape(x.shape));
            for (std::size_t i = 0; i < term.size(); ++i) sizes[term[i]] = std::max(sizes[term[i]], own[i]);
        }
        if (left.size() == equation.size()) {
            equation += left.find("...") == std::string::npos ? "->" : "->...";
            for (const auto& [letter, size] : sizes) {
                if (std::ranges::count(left, letter) == 1) equation += letter;
            }
        }
        for (std::size_t i = left.size() + 2; i < equation.size(); i += equation[i] == '.' ? 3 : 1) {
            const Shape next = equation[i] == '.' ? dots : Shape{sizes.at(equation[i])};
            shape.insert(shape.end(), next.begin(), next.end());
        }
        for (const auto& [letter, size] : sizes) dots.push_back(size);
        for (const std::int64_t size : dots) terms *= static_cast<double>(size);
    }
};

void lowerEinsum(Call& c) {
    const Contraction contraction(c);
    if (c.in.size() == 2) return c.give("einsum", c.in, {{"equation", contraction.equation}});
    c.giveKernel(c.in, c.in.size() == 1 ? 0 : 2 * contraction.terms);
}

/// The statistics that these operators can also return are left as constants: nothing differentiates them.
void normalise(Call& c, std::string_view aten, const Operand& bias, Argument more) {
    c.give(aten, {c.x(), c.optional(1), bias},
           {c.named("weight", c.optional(1)), c.named("bias", bias), std::move(more)});
}

void inferBatchNorm(Call& c) {
    likeInput(c);
    while (c.out.size() < 5) c.result(c.x(3).shape, c.x(3).dtype);
}

void inferLayerNorm(Call& c) {
    likeInput(c);
    Shape rows = c.x().shape;
    std::fill(rows.begin() + c.x().axis(c.integer("axis", -1)), rows.end(), 1);
    while (c.out.size() < 3) c.result(rows, c.dtype("stash_type", DType::Float32));
}

Action overLastAxes(std::string_view aten) {
    return [aten](Call& c) {
        const Shape normalised(c.x().shape.begin() + c.x().axis(c.integer("axis", -1)), c.x().shape.end());
        normalise(c, aten, c.optional(2), arg("normalized_shape", normalised));
    };
}

/// Adds a residual and perhaps a bias, normalises, and can return the sum as its fourth output.
void addSkipNorm(RuleTable& table, std::string_view type, std::string_view aten, bool shifts) {
    const auto infer = [](Call& c) {
        inferLayerNorm(c);
        likeInput(c);
    };
    add(table, {type}, infer, [=](Call& c) {
        Operand sum = c.emit("add", {c.x(), c.x(1)}, c.x());
        if (const int bias = shifts ? 4 : 3; c.has(bias)) sum = c.emit("add", {sum, c.x(bias)}, sum);
        if (c.out.size() == 4) c.out[3] = sum;
        c.in = {sum, c.x(2), c.optional(shifts ? 3 : INT32_MAX)};
        overLastAxes(aten)(c);
    });
}

void inferRecurrent(Call& c) {
    const std::int64_t directions = c.x(2).size(0);
    const std::int64_t hidden = c.x(2).size(2);
    const Operand& x = c.x();
    const bool batchFirst = c.integer("layout", 0) != 0;
    c.result(batchFirst ? Shape{x.size(0), x.size(1), directions, hidden}
                        : Shape{x.size(0), directions, x.size(1), hidden});
    while (c.out.size() < 3)
        c.result(batchFirst ? Shape{x.size(0), directions, hidden} : Shape{directions, x.size(1), hidden});
}

/// As a fused kernel: two products a step, and the gates and two states of every step kept for backward.
void lowerRecurrent(Call& c) {
    const auto rows = static_cast<double>(c.x().elements(0, 2));
    const Operand& recurrent = c.x(2);
    const auto kept = static_cast<double>(recurrent.elements(0, 2) + 2 * recurrent.size(0) * recurrent.size(2));
    c.giveKernel(c.in, 2 * rows * static_cast<double>(c.x(1).elements() + recurrent.elements()),
                 rows * kept * byteWidth(c.x().dtype));
}

}  // namespace

void addLayerRules(RuleTable& table) {
    add(
        table, {"MatMul"}, [](Call& c) { c.result(productShape(c.x().shape, c.x(1).shape)); }, as("matmul"));
    add(
        table, {"MatMulInteger"}, [](Call& c) { c.result(productShape(c.x().shape, c.x(1).shape), DType::Int32); },
        lowerFusedProduct);
    add(
        table, {"QLinearMatMul"}, [](Call& c) { c.result(productShape(c.x().shape, c.x(3).shape), c.x(7).dtype); },
        lowerFusedProduct);
    add(table, {"Gemm", "com.microsoft::FusedGemm", "com.microsoft::FusedMatMul"}, inferGemm, lowerGemm);
    addPackedProduct(
        table, {"com.microsoft::MatMulNBits", "com.microsoft::MatMulBnb4"},
        [](const Call& c) { return c.integer("N", 0); }, [](const Call& c) { return c.x().dtype; });
    addPackedProduct(
        table, {"com.microsoft::DynamicQuantizeMatMul", "com.microsoft::MatMulIntegerToFloat"},
        [](const Call& c) { return c.x(1).size(-1); }, [](const Call& c) { return c.x(2).dtype; });
    add(
        table, {"com.microsoft::QLinearAdd", "com.microsoft::QLinearMul"},
        [](Call& c) { c.result(broadcastChecked(c.x().shape, c.x(3).shape)); }, asKernel);
    add(
        table, {"Einsum"}, [](Call& c) { c.result(Contraction(c).shape); }, lowerEinsum);
    add(
        table, {"Det"},
        [](Call& c) {
            c.result({c.x().shape.begin(), c.x().shape.begin() + c.x().axis(-2)});
        },
        asKernel);

    add(table, {"BatchNormalization"}, inferBatchNorm, [](Call& c) {
        if (c.x().rank() < 2) return asKernel(c);
        normalise(c, "batch_norm", c.x(2), arg("training", 1));
    });
    add(table, {"InstanceNormalization"}, likeInput,
        [](Call& c) { normalise(c, "group_norm", c.x(2), arg("num_groups", c.x().size(1))); });
    add(table, {"GroupNormalization"}, likeInput, [](Call& c) {
        normalise(c, "group_norm", c.x(2), arg("num_groups", std::min(c.integer("num_groups", 1), c.x().size(1))));
    });
    add(table, {"LayerNormalization"}, inferLayerNorm, overLastAxes("layer_norm"));
    add(table, {"RMSNormalization", "SimplifiedLayerNormalization"}, inferLayerNorm, overLastAxes("rms_norm"));
    addSkipNorm(table, "com.microsoft::SkipLayerNormalization", "layer_norm", true);
    addSkipNorm(table, "com.microsoft::SkipSimplifiedLayerNormalization", "rms_norm", false);
    add(table, {"LRN", "LpNormalization", "MeanVarianceNormalization"}, likeInput, asKernel);
    add(table, {"RNN", "GRU", "LSTM"}, inferRecurrent, lowerRecurrent);
}

}  // namespace tidemark::onnx
