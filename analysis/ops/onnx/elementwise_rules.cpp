// ONNX's element-wise operators, casts, quantisation, and those that make a tensor from nothing.
#include <algorithm>
#include <cmath>

#include "analysis/ops/onnx/call.h"

namespace tidemark::onnx {
namespace {

using Function = double (*)(double);
using Combination = double (*)(double, double);

Shape commonShape(const Call& c) {
    Shape shape;
    for (const Operand& input : c.in) shape = broadcastChecked(shape, input.shape);
    return shape;
}

void addUnary(RuleTable& table, std::string_view type, std::string_view aten, Function function = nullptr,
              std::optional<DType> dtype = {}) {
    const auto infer = [function, dtype](Call& c) {
        Operand& result = c.result(c.x().shape, dtype.value_or(c.x().dtype));
        if (function != nullptr) fold(result, c.in, [&](const Shape& at) { return function(elementAt(c.x(), at)); });
    };
    add(table, {type}, infer, as(aten, 1));
}

void combine(Call& c, Combination function, std::optional<DType> dtype = {}) {
    Operand& result = c.result(commonShape(c), dtype.value_or(c.x().dtype));
    if (function == nullptr) return;
    fold(result, c.in, [&](const Shape& at) {
        double value = elementAt(c.x(), at);
        for (int i = 1; i < std::ssize(c.in); ++i) value = function(value, elementAt(c.x(i), at));
        return value;
    });
}

/// Any number of operands, taken two at a time.
Action pairwise(std::string_view aten) {
    return [aten](Call& c) {
        Operand total = c.x();
        for (int i = 1; i < std::ssize(c.in); ++i) {
            Operand next = c.x(i);
            // A lone number has no say in the result's type, as in PyTorch.
            for (Operand* operand : {&total, &next}) {
                if (operand->values && operand->values->size() == 1) *operand = {{}, operand->dtype};
            }
            const bool last = i + 1 == std::ssize(c.in);
            total = c.emit(aten, {total, next},
                           {last ? c.out.at(0).shape : broadcastChecked(total.shape, next.shape), c.out.at(0).dtype});
        }
        c.out.at(0) = total;
    };
}

void addBinary(RuleTable& table, std::string_view type, std::string_view aten, Combination function = nullptr,
               std::optional<DType> dtype = {}) {
    add(
        table, {type}, [function, dtype](Call& c) { combine(c, function, dtype); }, pairwise(aten));
}

void inferPower(Call& c) {
    combine(c, [](double a, double b) { return std::pow(a, b); });
}

/// PyTorch takes a constant exponent as a number, and then does not save the result.
void lowerPower(Call& c) {
    const bool byNumber = c.x(1).values && c.x(1).elements() == 1 && c.x().shape == c.out.at(0).shape;
    (byNumber ? as("pow", 1) : pairwise("pow"))(c);
}

void inferMod(Call& c) {
    if (c.integer("fmod", 0) != 0) return combine(c, [](double a, double b) { return std::fmod(a, b); });
    combine(c, [](double a, double b) { return a - b * std::floor(a / b); });
}

void inferWhere(Call& c) {
    fold(c.result(commonShape(c), c.x(1).dtype), c.in,
         [&](const Shape& at) { return elementAt(c.x(elementAt(c.x(), at) != 0 ? 1 : 2), at); });
}

void inferClip(Call& c) {
    fold(c.result(c.x().shape), c.in, [&](const Shape& at) {
        const auto bound = [&](std::string_view name, int input, double none) {
            return c.has(input) ? c.numbers(input).at(0) : c.has(name) ? c.floats(name).at(0) : none;
        };
        return std::min(std::max(elementAt(c.x(), at), bound("min", 1, -HUGE_VAL)), bound("max", 2, HUGE_VAL));
    });
}

void inferCast(Call& c) {
    const DType dtype = c.has(1) ? c.x(1).dtype : c.dtype("to", c.x().dtype);
    fold(c.result(c.x().shape, dtype), {&c.x(), 1}, [&](const Shape& at) { return elementAt(c.x(), at); });
}

void lowerCast(Call& c) {
    if (c.x().dtype == c.out.at(0).dtype) {
        c.out[0] = c.x();
    } else {
        c.give("to", {c.x()}, {arg("dtype", 0)});
    }
}

void inferDropout(Call& c) {
    likeInput(c);
    c.result(c.x().shape, DType::Bool);
}

/// The operator is in the file because the model has it, so it drops whenever the model trains.
void lowerDropout(Call& c) {
    const Numbers ratio = c.has(1) && c.x(1).values ? c.numbers(1) : c.floats("ratio");
    c.give("dropout", {c.x()}, {{"p", ratio.empty() ? 0.5 : ratio.front()}});
}

void inferConstantOfShape(Call& c) {
    const Numbers value = c.has("value") ? c.floats("value") : Numbers{0};
    Operand& result = c.result(c.sizes(0), c.dtype("value_type", DType::Float32));
    if (!value.empty()) fold(result, {}, [&](const Shape&) { return value.front(); });
}

void inferRange(Call& c) {
    const double start = c.numbers(0).at(0);
    const double step = c.numbers(2).at(0);
    const std::int64_t count = toSize(std::ceil((c.numbers(1).at(0) - start) / step));
    fold(c.result({std::max<std::int64_t>(count, 0)}), {},
         [&](const Shape& at) { return start + step * static_cast<double>(at[0]); });
}

void inferDynamicQuantize(Call& c) {
    c.result(c.x().shape, DType::UInt8);
    c.result({}, DType::Float32);
    c.result({}, DType::UInt8);
}

void addUnaryRules(RuleTable& table) {
    addUnary(table, "Abs", "abs", [](double x) { return std::abs(x); });
    addUnary(table, "Neg", "neg", [](double x) { return -x; });
    addUnary(table, "Floor", "floor", [](double x) { return std::floor(x); });
    addUnary(table, "Ceil", "ceil", [](double x) { return std::ceil(x); });
    addUnary(table, "Round", "round", [](double x) { return std::nearbyint(x); });
    addUnary(table, "Sign", "sign", [](double x) { return x > 0 ? 1.0 : x < 0 ? -1.0 : 0.0; });
    addUnary(table, "Sqrt", "sqrt", [](double x) { return std::sqrt(x); });
    addUnary(table, "Reciprocal", "reciprocal", [](double x) { return 1 / x; });
    addUnary(table, "Exp", "exp", [](double x) { return std::exp(x); });
    addUnary(table, "Log", "log", [](double x) { return std::log(x); });
    addUnary(table, "Relu", "relu", [](double x) { return std::max(x, 0.0); });
    addUnary(table, "Not", "logical_not", [](double x) { return x == 0 ? 1.0 : 0.0; });
    addUnary(table, "IsNaN", "isnan", nullptr, DType::Bool);
    addUnary(table, "IsInf", "isinf", nullptr, DType::Bool);
    // Where ATen's rule for the same function would differ only in name, a twin stands in.
    static constexpr std::pair<std::string_view, std::string_view> plain[]{{"Sin", "sin"},
                                                                           {"Cos", "cos"},
                                                                           {"Tan", "tan"},
                                                                           {"Sinh", "sinh"},
                                                                           {"Cosh", "cosh"},
                                                                           {"Tanh", "tanh"},
                                                                           {"Asin", "asin"},
                                                                           {"Acos", "acos"},
                                                                           {"Atan", "atan"},
                                                                           {"Asinh", "asin"},
                                                                           {"Acosh", "acos"},
                                                                           {"Atanh", "atan"},
                                                                           {"Erf", "erf"},
                                                                           {"Sigmoid", "sigmoid"},
                                                                           {"HardSigmoid", "hardsigmoid"},
                                                                           {"HardSwish", "hardswish"},
                                                                           {"Gelu", "gelu"},
                                                                           {"Swish", "silu"},
                                                                           {"Mish", "mish"},
                                                                           {"Elu", "elu"},
                                                                           {"Selu", "selu"},
                                                                           {"Celu", "celu"},
                                                                           {"LeakyRelu", "leaky_relu"},
                                                                           {"ThresholdedRelu", "threshold"},
                                                                           {"Softplus", "softplus"},
                                                                           {"Softsign", "hardsigmoid"},
                                                                           {"Shrink", "softshrink"},
                                                                           {"BitwiseNot", "bitwise_not"},
                                                                           {"Trilu", "triu"},
                                                                           {"com.microsoft::Gelu", "gelu"},
                                                                           {"com.microsoft::QuickGelu", "silu"}};
    for (const auto& [type, aten] : plain) addUnary(table, type, aten);
}

void addBinaryRules(RuleTable& table) {
    constexpr DType truth = DType::Bool;
    addBinary(table, "Add", "add", [](double a, double b) { return a + b; });
    addBinary(table, "Sum", "add", [](double a, double b) { return a + b; });
    addBinary(table, "Mean", "add");
    addBinary(table, "Sub", "sub", [](double a, double b) { return a - b; });
    addBinary(table, "Mul", "mul", [](double a, double b) { return a * b; });
    addBinary(table, "Div", "div", [](double a, double b) { return a / b; });
    add(table, {"Pow"}, inferPower, lowerPower);
    addBinary(table, "Max", "maximum", [](double a, double b) { return std::max(a, b); });
    addBinary(table, "Min", "minimum", [](double a, double b) { return std::min(a, b); });
    addBinary(
        table, "Equal", "eq", [](double a, double b) -> double { return a == b; }, truth);
    addBinary(
        table, "Less", "lt", [](double a, double b) -> double { return a < b; }, truth);
    addBinary(
        table, "LessOrEqual", "le", [](double a, double b) -> double { return a <= b; }, truth);
    addBinary(
        table, "Greater", "gt", [](double a, double b) -> double { return a > b; }, truth);
    addBinary(
        table, "GreaterOrEqual", "ge", [](double a, double b) -> double { return a >= b; }, truth);
    addBinary(table, "And", "logical_and", [](double a, double b) { return a * b; });
    addBinary(table, "Or", "logical_or", [](double a, double b) { return a + b; });
    addBinary(table, "Xor", "logical_xor", [](double a, double b) { return a - b; });
    addBinary(table, "BitwiseAnd", "bitwise_and");
    addBinary(table, "BitwiseOr", "bitwise_or");
    addBinary(table, "BitwiseXor", "bitwise_xor");
    addBinary(table, "BitShift", "__lshift__");
    add(table, {"Mod"}, inferMod, pairwise("remainder"));
}

}  // namespace

void addElementwiseRules(RuleTable& table) {
    addUnaryRules(table);
    addBinaryRules(table);
    add(table, {"PRelu"}, likeInput, as("prelu"));
    add(table, {"Where"}, inferWhere, as("where"));
    add(table, {"Clip"}, inferClip, as("hardtanh", 1));
    add(table, {"Cast", "CastLike"}, inferCast, lowerCast);
    add(
        table, {"BitCast"}, [](Call& c) { c.result(c.x().shape, c.dtype("to", c.x().dtype)); }, lowerCast);
    add(table, {"Dropout"}, inferDropout, lowerDropout);
    add(table, {"com.microsoft::FastGelu", "com.microsoft::BiasGelu"}, likeInput,
        [](Call& c) { c.give("gelu", {c.has(1) ? c.emit("add", c.in, c.x()) : c.x()}); });

    add(
        table, {"QuantizeLinear", "com.microsoft::QuantizeLinear"},
        [](Call& c) { c.result(c.x().shape, c.has(2) ? c.x(2).dtype : c.dtype("output_dtype", DType::UInt8)); },
        lowerCast);
    add(
        table, {"DequantizeLinear", "com.microsoft::DequantizeLinear"},
        [](Call& c) { c.result(c.x().shape, c.dtype("output_dtype", c.x(1).dtype)); }, lowerCast);
    add(table, {"DynamicQuantizeLinear"}, inferDynamicQuantize, lowerCast);

    add(table, {"ConstantOfShape"}, inferConstantOfShape, as("full", 0));
    add(table, {"Range"}, inferRange, as("arange", 0));
    const auto typedLikeInput = [](Call& c) { c.result(c.x().shape, c.dtype("dtype", c.x().dtype)); };
    add(table, {"EyeLike"}, typedLikeInput, as("eye", 0));
    add(table, {"RandomNormalLike", "RandomUniformLike", "Bernoulli"}, typedLikeInput, as("rand", 0));
    add(
        table, {"RandomNormal", "RandomUniform"},
        [](Call& c) { c.result(c.integers("shape"), c.dtype("dtype", DType::Float32)); }, as("rand", 0));
    add(
        table, {"Multinomial"},
        [](Call& c) {
            c.result({c.x().size(0), c.integer("sample_size", 1)}, c.dtype("dtype", DType::Int32));
        },
        as("randint", 0));
    add(
        table, {"HannWindow", "HammingWindow", "BlackmanWindow"},
        [](Call& c) { c.result(c.sizes(0), c.dtype("output_datatype", DType::Float32)); }, as("full", 0));
    add(
        table, {"MelWeightMatrix"},
        [](Call& c) {
            c.result({c.sizes(1).at(0) / 2 + 1, c.sizes(0).at(0)}, c.dtype("output_datatype", DType::Float32));
        },
        as("full", 0));
}

}  // namespace tidemark::onnx
