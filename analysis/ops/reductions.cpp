// Reductions, scans and softmax.
#include "analysis/ops/rule.h"

namespace tidemark {
namespace {

/// The gradient of a reduction, seen at the input's shape without a copy.
Value spread(Tracer& t, Value grad, const Var& input, const Shape& dims) {
    Shape kept = dims.empty() ? Shape(input.rank(), 1) : input.shape;
    for (const std::int64_t dim : dims) {
        if (input.rank() > 0) kept[input.axis(dim)] = 1;
    }
    return expand(t, reshape(t, grad, kept), input.shape);
}

Value reduce(Tracer& t, std::string_view kernel, Value x, Layout layout, const Shape& dims) {
    return t.node({x}).backward(t.launch({kernel}, {x}, std::move(layout)), [&t, x, dims, kernel](Value grad) {
        Value each = spread(t, grad, *x, dims);
        return Values{kernel == "mean" ? elementwise(t, "div", {each}) : each};
    });
}

std::vector<Layout> allOutputs(const Invocation& c) {
    std::vector<Layout> layouts;
    for (int i = 0; i < std::ssize(c.op.outputs); ++i) layouts.push_back(c.contiguous(i));
    return layouts;
}

/// Reductions whose formula goes over the saved input with `kernels`, each making a tensor of its size.
Values lowerOverInput(Invocation& c, const std::vector<std::string_view>& kernels, bool savesResult) {
    Tracer& t = c.t;
    Value x = c.input(0);
    const Node node = t.node({x});
    node.save(x);
    Values results = t.launchMany({c.op.type}, {x}, allOutputs(c));
    if (savesResult) node.save(results.at(0));
    node.backward(results, [&t, x, &kernels](Values reads) {
        reads.push_back(x);
        for (const std::string_view kernel : kernels) reads = {t.launch({kernel}, reads, layoutLike(*x))};
        return reads;
    });
    return results;
}

/// Picks values and gives their indices too; backward scatters into zeros.
Values lowerPicking(Invocation& c) {
    return runSimple(c.t, {{c.op.type}, {"scatter"}, {c.input(0)}, {}, allOutputs(c)});
}

Values lowerExtreme(Invocation& c) {
    static const std::vector<std::string_view> spreadOverTies{"eq", "mul"};
    if (c.inputs.size() == 2) return RuleTable::instance().find("maximum")->lower(c);
    return c.op.outputs.size() == 2 ? lowerPicking(c) : lowerOverInput(c, spreadOverTies, true);
}

Values lowerSoftmax(Invocation& c) {
    const std::string_view type = c.op.type;
    const std::string_view kernel = type.ends_with("log_softmax") ? "_log_softmax"
                                    : type == "_safe_softmax"     ? type
                                                                  : "_softmax";
    return {softmax(c.t, kernel, c.input(0), c.type())};
}

}  // namespace

Value sumAll(Tracer& t, Value x) {
    return reduce(t, "sum", x, contiguousLayout({}, x->dtype), {});
}

Value softmax(Tracer& t, std::string_view kernel, Value x, DType dtype) {
    // Only CUDA's kernel widens as it reads, and only from float16.
    if (!t.onCuda() || x->dtype != DType::Float16 || dtype != DType::Float32) x = cast(t, x, dtype);
    const Work backward{kernel == "_log_softmax" ? "_log_softmax_backward_data" : "_softmax_backward_data"};
    return runSimple(t, {{kernel}, backward, {x}, {}, {contiguousLayout(x->shape, dtype)}, true}).front();
}

void addReductionRules(RuleTable& table) {
    constexpr Autocast wide = Autocast::Float32OnCuda;
    const auto overInput = [&](std::initializer_list<std::string_view> types, std::vector<std::string_view> kernels,
                               bool savesResult, Autocast autocast) {
        table.add(
            types,
            [kernels = std::move(kernels), savesResult](Invocation& c) {
                return lowerOverInput(c, kernels, savesResult);
            },
            autocast);
    };
    table.add({"sum", "mean"}, [](Invocation& c) {
        return Values{reduce(c.t, c.op.type, c.input(0), c.contiguous(), c.integers("dim"))};
    });
    overInput({"var", "var_mean"}, {"sub", "mul"}, false, Autocast::Leave);
    overInput({"std", "std_mean"}, {"sub", "mul"}, true, Autocast::Leave);
    overInput({"norm", "linalg_vector_norm", "linalg_norm", "prod", "cumprod"}, {"div", "mul"}, true, wide);
    overInput({"logsumexp"}, {"sub", "exp", "mul"}, true, wide);
    table.add({"max", "min", "amax", "amin"}, lowerExtreme);
    table.add({"topk", "sort", "kthvalue", "cummax", "cummin"}, lowerPicking);
    table.add(
        {"cumsum"},
        [](Invocation& c) {
            return runSimple(c.t, {{"cumsum"}, {.name = "cumsum", .passes = 3}, {c.input(0)}, {}, {c.contiguous()}});
        },
        wide);
    table.add({"argmax", "argmin", "argsort", "any", "all", "count_nonzero", "nonzero", "histc", "bincount", "one_hot",
               "diff"},
              [](Invocation& c) {
                  return runSimple(c.t, {{.name = c.op.type, .opaque = true}, {"sub"}, c.inputs, {}, allOutputs(c)});
              });
    table.add({"softmax", "_softmax", "_safe_softmax", "log_softmax", "_log_softmax"}, lowerSoftmax, wide);
}

}  // namespace tidemark
