// Element-wise operators, dropout and the factories.
#include <algorithm>
#include <map>

#include "analysis/ops/rule.h"

namespace tidemark {
namespace {

enum class Saves : std::uint8_t { Nothing, Input, Result };

/// The derivative of a function of one tensor.
struct Unary {
    Saves saves;
    std::vector<std::string_view> backward;  ///< Each kernel makes a tensor of the full size.
    bool invertible = false;                 ///< In place, it gets by with its result.
};

Layout elementwiseLayout(const Values& inputs, std::optional<DType> dtype) {
    std::vector<const Layout*> layouts;
    Shape shape;
    std::optional<DType> promoted;
    for (Value input : inputs) {
        if (input == nullptr) continue;
        layouts.push_back(input);
        shape = broadcast(shape, input->shape);
        if (input->rank() > 0) promoted = promote(promoted.value_or(input->dtype), input->dtype);
    }
    return layoutLike(std::move(shape), dtype.value_or(promoted.value_or(layouts.at(0)->dtype)), layouts);
}

/// The operator's own kernel, in place or not.
Value forwardKernel(Invocation& c, std::string_view kernel = {}) {
    static const std::map<std::string_view, std::string_view> aliases{{"__and__", "bitwise_and"},
                                                                      {"__or__", "bitwise_or"},
                                                                      {"__xor__", "bitwise_xor"},
                                                                      {"max", "maximum"},
                                                                      {"min", "minimum"}};
    if (const auto alias = aliases.find(c.op.type); alias != aliases.end()) kernel = alias->second;
    const bool looksUp = c.op.type == "isin" || c.op.type == "bucketize" || c.op.type == "searchsorted";
    const Work work{.name = kernel.empty() || c.inPlace ? std::string_view(c.op.type) : kernel,
                    .elementwise = !looksUp};
    if (c.inPlace) return c.t.overwrite(work, c.input(0), Values(c.inputs.begin() + 1, c.inputs.end()));
    const std::vector<const Layout*> layouts(c.inputs.begin(), c.inputs.end());
    return c.t.launch(work, c.inputs, layoutLike(c.shape(), c.type(), layouts));
}

/// What to save of an input: the original is gone once the kernel has overwritten it.
Value preserved(Tracer& t, const Node& node, Value x, bool overwritten) {
    Value kept = node && overwritten ? t.launch({"clone"}, {x}, layoutLike(*x)) : x;
    node.save(kept);
    return kept;
}

/// A formula of several kernels. The last one brings in the gradient.
Value chain(Tracer& t, std::span<const std::string_view> kernels, Value from, Value grad) {
    for (const std::string_view kernel : kernels.first(kernels.size() - 1))
        from = elementwise(t, kernel, {from != nullptr ? from : grad});
    // The first operand decides the result's strides.
    const bool gradientSecond = kernels.back() == "threshold_backward";
    return elementwise(t, kernels.back(), gradientSecond ? Values{from, grad} : Values{grad, from}, grad->dtype);
}

Values lowerUnary(Invocation& c, const Unary& rule, std::string_view kernel = {}) {
    Tracer& t = c.t;
    const Node node = t.node({c.input(0)});
    const Saves saves = c.inPlace && rule.invertible ? Saves::Result : rule.saves;
    Value saved = saves == Saves::Input ? preserved(t, node, c.input(0), c.inPlace) : nullptr;
    Value result = forwardKernel(c, kernel);
    if (saves == Saves::Result) node.save(saved = result);
    return {
        node.backward(result, [&t, &rule, saved](Value grad) { return Values{chain(t, rule.backward, saved, grad)}; })};
}

/// Saves every input; the gradient of input i takes the kernels `backward[i]`, the last list serving for the rest.
Values lowerSavingInputs(Invocation& c, const std::vector<std::vector<std::string_view>>& backward) {
    Tracer& t = c.t;
    const Node node = t.node(c.inputs);
    Values saved;
    for (Value input : c.inputs) saved.push_back(preserved(t, node, input, c.inPlace && saved.empty()));
    return {node.backward(forwardKernel(c), [&t, &backward, saved, inputs = c.inputs](Value grad) {
        Values grads(inputs.size());
        for (std::size_t i = inputs.size(); i-- > 0;) {
            if (needsGrad(inputs[i]))
                grads[i] = chain(t, backward[std::min(i, backward.size() - 1)], saved.front(), grad);
        }
        return grads;
    })};
}

Values lowerAdd(Invocation& c) {
    Tracer& t = c.t;
    const bool reversed = c.op.type == "rsub";
    const int scaled = reversed ? 0 : c.op.type.starts_with("sub") || c.number("alpha", 1) != 1 ? 1 : -1;
    return {t.node(c.inputs).backward(forwardKernel(c), [&t, scaled, inputs = c.inputs](Value grad) {
        Values grads(inputs.size(), grad);
        if (scaled >= 0 && scaled < std::ssize(inputs) && needsGrad(inputs[scaled]))
            grads[scaled] = elementwise(t, "neg", {grad});
        return grads;
    })};
}

Value product(Tracer& t, Value a, Value b, bool inPlace, const std::function<Value()>& kernel) {
    const Node node = t.node({a, b});
    if (needsGrad(a)) node.save(b);
    Value keptA = needsGrad(b) ? preserved(t, node, a, inPlace) : nullptr;
    return node.backward(kernel(), [&t, a, b, keptA](Value grad) {
        Value forB = needsGrad(b) ? elementwise(t, "mul", {grad, keptA}) : nullptr;
        return Values{needsGrad(a) ? elementwise(t, "mul", {grad, b}) : nullptr, forB};
    });
}

Values lowerDivide(Invocation& c) {
    Tracer& t = c.t;
    Value a = c.input(0);
    Value b = c.inputs.size() > 1 ? c.input(1) : nullptr;
    const Node node = t.node({a, b});
    node.save(b);
    Value keptA = needsGrad(b) ? preserved(t, node, a, c.inPlace) : nullptr;
    return {node.backward(forwardKernel(c), [&t, a, b, keptA](Value grad) {
        static constexpr std::string_view forDivisor[]{"div", "div", "neg", "mul"};
        Value forB = needsGrad(b) ? chain(t, forDivisor, keptA, grad) : nullptr;
        return Values{needsGrad(a) ? elementwise(t, "div", {grad, b}) : nullptr, forB};
    })};
}

/// `where` and `masked_fill`: only the mask is saved.
Values lowerMasked(Invocation& c) {
    Tracer& t = c.t;
    Value mask = c.input(c.op.type == "where" ? 0 : 1);
    const Node node = t.node(c.inputs);
    node.save(mask);
    return {node.backward(forwardKernel(c),
                          [&t, mask, inputs = c.inputs, kernel = std::string_view(c.op.type)](Value grad) {
                              Values grads;
                              for (Value input : inputs)
                                  grads.push_back(needsGrad(input) ? elementwise(t, kernel, {grad, mask}) : nullptr);
                              return grads;
                          })};
}

Values lowerClamp(Invocation& c) {
    Tracer& t = c.t;
    const Node node = t.node({c.input(0)});
    Value x = preserved(t, node, c.input(0), c.inPlace);
    const bool both = c.has("min") && c.has("max");
    return {node.backward(forwardKernel(c), [&t, x, both](Value grad) {
        Value inside = elementwise(t, "ge", {x}, DType::Bool);
        if (both) inside = t.overwrite({"logical_and_"}, inside, {elementwise(t, "le", {x}, DType::Bool)});
        return Values{elementwise(t, "where", {inside, grad})};
    })};
}

/// A mask of zeros and 1/(1-p), the way dropout makes it without a fused kernel.
Value noise(Tracer& t, std::string_view kernel, Layout layout) {
    Value mask = t.launch({.name = kernel, .passes = 0}, {}, std::move(layout));
    return t.overwrite({"div_"}, t.overwrite({.name = "bernoulli_", .blind = true, .random = true}, mask));
}

Values lowerDropout(Invocation& c) {
    Value x = c.input(0);
    if (!c.training() || c.integer("train", 1) == 0 || c.number("p", 0.5) == 0) return Values(c.op.outputs.size(), x);
    if (!c.op.type.starts_with("feature_")) return Values(c.op.outputs.size(), dropout(c.t, x, c.inPlace));
    Shape channels(x->rank(), 1);
    std::copy_n(x->shape.begin(), std::min(2, x->rank()), channels.begin());
    return {multiply(c.t, x, noise(c.t, "new_empty", contiguousLayout(channels, x->dtype)), c.inPlace)};
}

/// Fills a new tensor, or in place an old one, without looking at any input's values.
Values lowerFactory(Invocation& c, bool random) {
    const Work work{.name = c.op.type,
                    .passes = c.op.type.find("empty") == std::string::npos ? 1.0 : 0.0,
                    .blind = true,
                    .random = random};
    if (c.inPlace) return {c.t.overwrite(work, c.input(0))};
    const bool like = c.op.type.ends_with("_like") && !c.has("memory_format");
    return {c.t.launch(work, {}, like ? layoutLike(*c.input(0), c.type()) : c.contiguous())};
}

void addUnaryRules(RuleTable& table) {
    const auto unary = [&](std::initializer_list<std::string_view> types, Unary rule,
                           Autocast autocast = Autocast::Leave, std::string_view kernel = {}) {
        table.add(
            types, [rule = std::move(rule), kernel](Invocation& c) { return lowerUnary(c, rule, kernel); }, autocast);
    };
    constexpr Autocast wide = Autocast::Float32OnCuda;
    unary({"relu"}, {Saves::Result, {"threshold_backward"}});
    unary({"threshold"}, {Saves::Input, {"threshold_backward"}, true});
    unary({"sigmoid"}, {Saves::Result, {"sigmoid_backward"}});
    unary({"tanh"}, {Saves::Result, {"tanh_backward"}});
    unary({"gelu"}, {Saves::Input, {"gelu_backward"}});
    unary({"silu"}, {Saves::Input, {"silu_backward"}});
    unary({"mish"}, {Saves::Input, {"mish_backward"}});
    unary({"hardswish"}, {Saves::Input, {"hardswish_backward"}});
    unary({"hardsigmoid"}, {Saves::Input, {"hardsigmoid_backward"}});
    unary({"hardtanh", "relu6"}, {Saves::Input, {"hardtanh_backward"}}, Autocast::Leave, "hardtanh");
    unary({"leaky_relu"}, {Saves::Input, {"leaky_relu_backward"}, true});
    unary({"elu", "selu"}, {Saves::Input, {"elu_backward"}, true}, Autocast::Leave, "elu");
    unary({"celu"}, {Saves::Input, {"elu_backward"}, true});
    unary({"softplus"}, {Saves::Input, {"softplus_backward"}}, wide);
    unary({"hardshrink", "softshrink"}, {Saves::Input, {"hardshrink_backward"}});
    unary({"log_sigmoid"}, {Saves::Input, {"log_sigmoid_backward"}});
    unary({"logit"}, {Saves::Input, {"logit_backward"}});
    unary({"neg", "negative"}, {Saves::Nothing, {"neg"}});
    unary({"floor", "ceil", "round", "trunc", "sign", "sgn"}, {Saves::Nothing, {"zeros_like"}});
    unary({"tril", "triu"}, {Saves::Nothing, {"tril"}});
    unary({"exp"}, {Saves::Result, {"mul"}}, wide);
    unary({"exp2", "expm1"}, {Saves::Result, {"add", "mul"}}, wide);
    unary({"log"}, {Saves::Input, {"div"}}, wide);
    unary({"log1p", "log2", "log10"}, {Saves::Input, {"add", "div"}}, wide);
    unary({"sqrt"}, {Saves::Result, {"mul", "div"}});
    unary({"rsqrt", "reciprocal", "tan"}, {Saves::Result, {"pow", "mul", "mul"}}, wide);
    unary({"square"}, {Saves::Input, {"pow", "mul", "mul"}}, wide, "pow");
    unary({"abs", "sin", "sinh", "cosh"}, {Saves::Input, {"sgn", "mul"}});
    unary({"cos", "atan"}, {Saves::Input, {"sin", "neg", "mul"}});
    unary({"erf", "erfc", "asin", "acos"}, {Saves::Input, {"pow", "neg", "exp", "mul", "mul"}});
    unary({"nan_to_num"}, {Saves::Input, {"mul"}});
}

}  // namespace

Value elementwise(Tracer& t, std::string_view kernel, const Values& inputs, std::optional<DType> dtype) {
    return t.launch({.name = kernel, .elementwise = true}, inputs, elementwiseLayout(inputs, dtype));
}

Value multiply(Tracer& t, Value a, Value b, bool inPlace) {
    return product(t, a, b, inPlace, [&] {
        return inPlace ? t.overwrite({"mul_"}, a, {b}) : elementwise(t, "mul", {a, b});
    });
}

Value add(Tracer& t, Value a, Value b, bool inPlace) {
    Value result = inPlace ? t.overwrite({"add_"}, a, {b}) : elementwise(t, "add", {a, b});
    return t.node({a, b}).backward(result, [](Value grad) { return Values{grad, grad}; });
}

Value dropout(Tracer& t, Value x, bool inPlace) {
    if (!t.onCuda() || inPlace)
        return multiply(t, x, noise(t, "empty_like", contiguousLayout(x->shape, x->dtype)), inPlace);
    const Node node = t.node({x});
    const Values made = t.launchMany({.name = "native_dropout", .random = true, .elementwise = true}, {x},
                                     {layoutLike(*x), layoutLike(*x, DType::Bool)});
    node.save(made[1]);
    return node.backward(made[0], [&t, mask = made[1]](Value grad) {
        return Values{elementwise(t, "native_dropout_backward", {grad, mask})};
    });
}

void addPointwiseRules(RuleTable& table) {
    addUnaryRules(table);
    const auto savingInputs = [&](std::initializer_list<std::string_view> types,
                                  std::vector<std::vector<std::string_view>> backward,
                                  Autocast autocast = Autocast::Leave) {
        table.add(
            types, [backward = std::move(backward)](Invocation& c) { return lowerSavingInputs(c, backward); },
            autocast);
    };
    savingInputs({"pow"}, {{"pow", "mul", "mul"}}, Autocast::Float32OnCuda);
    savingInputs({"maximum", "minimum", "fmax", "fmin"}, {{"div", "where"}});
    savingInputs({"lerp", "addcdiv", "atan2", "logaddexp", "xlogy", "polar"}, {{"sub", "mul"}});
    savingInputs({"remainder", "fmod", "prelu"}, {{"mul"}});
    table.add({"add", "sub", "subtract", "rsub"}, lowerAdd);
    table.add({"mul", "multiply"}, [](Invocation& c) {
        return Values{product(c.t, c.input(0), c.inputs.size() > 1 ? c.input(1) : nullptr, c.inPlace,
                              [&] { return forwardKernel(c, "mul"); })};
    });
    table.add({"addcmul"}, [](Invocation& c) {
        Value term = product(c.t, c.input(1), c.input(2), false, [&] { return forwardKernel(c); });
        Value result = c.t.untracked(term, term->shape, term->strides);
        return Values{c.t.node({c.input(0), term}).backward(result, [](Value grad) { return Values{grad, grad}; })};
    });
    table.add({"div", "divide", "true_divide"}, lowerDivide);
    table.add({"where", "masked_fill"}, lowerMasked);
    table.add({"clamp", "clip", "clamp_min", "clamp_max"}, lowerClamp);
    table.add({"eq",          "ne",          "lt",          "le",           "gt",         "ge",
               "isnan",       "isinf",       "isneginf",    "isfinite",     "isin",       "logical_and",
               "logical_or",  "logical_not", "logical_xor", "bitwise_and",  "bitwise_or", "bitwise_xor",
               "bitwise_not", "__and__",     "__or__",      "__xor__",      "__iand__",   "__ior__",
               "__ixor__",    "__lshift__",  "__rshift__",  "floor_divide", "bucketize",  "searchsorted"},
              [](Invocation& c) { return Values{forwardKernel(c)}; });
    table.add({"dropout", "native_dropout", "feature_dropout"}, lowerDropout);
    table.add(
        {"arange", "linspace", "eye", "zeros", "ones", "full", "empty", "empty_strided", "scalar_tensor", "zeros_like",
         "ones_like", "full_like", "empty_like", "new_zeros", "new_ones", "new_full", "new_empty", "fill", "zero"},
        [](Invocation& c) { return lowerFactory(c, false); });
    table.add({"rand", "randn", "randint", "randperm", "rand_like", "randn_like", "randint_like", "bernoulli_",
               "uniform_", "normal_", "exponential_"},
              [](Invocation& c) { return lowerFactory(c, true); });
}

}  // namespace tidemark
