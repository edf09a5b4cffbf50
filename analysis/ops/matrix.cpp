// Matrix products, and the composites that PyTorch turns into them.
#include <algorithm>
#include <stdexcept>

#include "analysis/ops/rule.h"

namespace tidemark {
namespace {

bool isColumnMajor(const Layout& x) {
    return x.rank() == 2 && x.strides[0] == 1 && x.strides[1] == x.shape[0];
}

/// mm, bmm, addmm or baddbmm.
Value matrixProduct(Tracer& t, Value a, Value b, Value bias = nullptr) {
    const bool batched = a->rank() == 3;
    const std::string_view kernel = bias != nullptr ? (batched ? "baddbmm" : "addmm") : (batched ? "bmm" : "mm");
    Shape shape = a->shape;
    shape.at(shape.size() - 1) = b->size(-1);
    const double flops = 2.0 * static_cast<double>(a->elements()) * static_cast<double>(b->size(-1));
    const Node node = t.node({a, b, bias});
    if (needsGrad(b)) node.save(a);
    if (needsGrad(a)) node.save(b);
    Value result = t.launch({kernel, flops}, {bias, a, b}, contiguousLayout(std::move(shape), a->dtype));
    return node.backward(result, [&t, a, b, bias](Value grad) {
        // A column-major operand gets a column-major gradient, which is how a weight's needs no copy.
        const auto forA = [&]() -> Value {
            if (!needsGrad(a)) return nullptr;
            return isColumnMajor(*a) ? transpose(t, matrixProduct(t, b, transpose(t, grad)))
                                     : matrixProduct(t, grad, transpose(t, b));
        };
        Values grads{bias != nullptr ? forA() : nullptr, nullptr, grad};
        if (needsGrad(b)) {
            grads[1] = isColumnMajor(*b) ? transpose(t, matrixProduct(t, transpose(t, grad), a))
                                         : matrixProduct(t, transpose(t, a), grad);
        }
        if (bias == nullptr) grads[0] = forA();
        return grads;
    });
}

Shape leading(const Layout& x, int dropped) {
    return {x.shape.begin(), x.shape.end() - std::min(dropped, x.rank())};
}

Shape extended(Shape shape, std::initializer_list<std::int64_t> more) {
    shape.insert(shape.end(), more);
    return shape;
}

Value asMatrix(Tracer& t, Value x) {
    return reshape(t, x, {elementsOf(leading(*x, 1)), x->size(-1)});
}

/// Like `_unsafe_view`: the result may be changed in place at no cost.
Value unfolded(Tracer& t, Value x, const Shape& shape) {
    Value result = reshape(t, x, shape);
    result->base = nullptr;
    return result;
}

/// Whether a batch times one matrix runs as one tall product. It always does if the matrix needs a gradient.
bool folds(const Var& batch, const Var& matrix) {
    return matrix.requiresGrad || viewStrides(batch, {elementsOf(leading(batch, 1)), batch.size(-1)});
}

/// Two operands with each letter once: permuted to [batch, own, summed] and multiplied by one bmm.
Values lowerEinsum(Invocation& c) {
    Tracer& t = c.t;
    std::string equation(c.text("equation", ""));
    std::erase(equation, ' ');
    const std::size_t comma = equation.find(',');
    const std::size_t arrow = equation.find("->");
    if (c.inputs.size() != 2 || arrow == std::string::npos || comma > arrow) return {};
    // An ellipsis becomes digits, counted from its end so that the operands line up.
    const auto letters = [](std::string part, std::size_t rank) {
        if (const std::size_t dots = part.find("..."); dots != std::string::npos && rank + 3 >= part.size()) {
            std::string digits;
            for (std::size_t i = rank + 3 - part.size(); i > 0; --i) digits += static_cast<char>('0' + i);
            part.replace(dots, 3, digits);
        }
        return part;
    };
    const std::string left = letters(equation.substr(0, comma), c.input(0)->rank());
    const std::string right = letters(equation.substr(comma + 1, arrow - comma - 1), c.input(1)->rank());
    const std::string out = letters(equation.substr(arrow + 2), c.shape().size());
    const auto has = [](const std::string& part, char letter) { return part.find(letter) != std::string::npos; };
    std::string batch, onlyLeft, onlyRight, summed;
    for (const char letter : out) (!has(left, letter) ? onlyRight : has(right, letter) ? batch : onlyLeft) += letter;
    for (const char letter : left) {
        if (!has(out, letter) && has(right, letter)) summed += letter;
    }
    if ((batch + onlyLeft + summed).size() != left.size() || (batch + onlyRight + summed).size() != right.size())
        return {};

    const auto arranged = [&](Value x, const std::string& names, std::initializer_list<std::string> groups) {
        Shape order;
        Shape sizes;
        for (const std::string& group : groups) {
            sizes.push_back(1);
            for (const char letter : group) sizes.back() *= x->shape.at(order.emplace_back(names.find(letter)));
        }
        return reshape(t, permute(t, x, order), sizes);
    };
    Value a = arranged(c.input(0), left, {batch, onlyLeft, summed});
    Value b = arranged(c.input(1), right, {batch, summed, onlyRight});
    if (a->size(0) != b->size(0) || a->size(2) != b->size(1)) return {};
    const std::string made = batch + onlyLeft + onlyRight;
    Shape sizes;
    Shape order;
    for (const char letter : made) sizes.push_back(c.shape().at(out.find(letter)));
    for (const char letter : out) order.push_back(static_cast<std::int64_t>(made.find(letter)));
    Value product = summed.empty() ? multiply(t, a, b) : matrixProduct(t, a, b);
    return {permute(t, reshape(t, product, sizes), order)};
}

}  // namespace

Value matmul(Tracer& t, Value a, Value b) {
    if (a->rank() == 0 || b->rank() == 0) throw std::out_of_range("matmul");
    if (b->rank() == 1) return reshape(t, matmul(t, a, reshape(t, b, {b->size(0), 1})), leading(*a, 1));
    if (a->rank() == 1)
        return reshape(t, matmul(t, reshape(t, a, {1, a->size(0)}), b), extended(leading(*b, 2), {b->size(-1)}));
    if (a->rank() == 2 && b->rank() == 2) return matrixProduct(t, a, b);
    if (b->rank() == 2 && folds(*a, *b))
        return unfolded(t, matrixProduct(t, asMatrix(t, a), b), extended(leading(*a, 1), {b->size(-1)}));
    if (a->rank() == 2 && needsGrad(a)) return contiguous(t, transpose(t, matmul(t, transpose(t, b), transpose(t, a))));
    const Shape batch = broadcast(leading(*a, 2), leading(*b, 2));
    const auto stacked = [&](Value x) {
        return reshape(t, expand(t, x, extended(batch, {x->size(-2), x->size(-1)})),
                       {elementsOf(batch), x->size(-2), x->size(-1)});
    };
    Value left = stacked(a);
    return unfolded(t, matrixProduct(t, left, stacked(b)), extended(batch, {a->size(-2), b->size(-1)}));
}

Value linear(Tracer& t, Value x, Value weight, Value bias) {
    if (bias != nullptr && x->rank() == 2) return matrixProduct(t, x, transpose(t, weight), bias);
    if (bias != nullptr && x->isContiguous()) {
        Value rows = asMatrix(t, x);
        return reshape(t, matrixProduct(t, rows, transpose(t, weight), bias),
                       extended(leading(*x, 1), {weight->size(0)}));
    }
    Value result = matmul(t, x, transpose(t, weight));
    return bias != nullptr ? add(t, result, bias, true) : result;
}

void addMatrixRules(RuleTable& table) {
    constexpr Autocast lower = Autocast::Lower;
    table.add(
        {"linear"}, [](Invocation& c) { return Values{linear(c.t, c.input(0), c.input(1), c.tensor("bias"))}; }, lower);
    table.add(
        {"matmul", "mv", "dot"}, [](Invocation& c) { return Values{matmul(c.t, c.input(0), c.input(1))}; }, lower);
    table.add(
        {"mm", "bmm"}, [](Invocation& c) { return Values{matrixProduct(c.t, c.input(0), c.input(1))}; }, lower);
    table.add(
        {"addmm", "baddbmm"},
        [](Invocation& c) { return Values{matrixProduct(c.t, c.input(1), c.input(2), c.input(0))}; }, lower);
    table.add({"einsum"}, lowerEinsum, lower);
    table.add({"outer"}, [](Invocation& c) {
        return Values{multiply(c.t, reshape(c.t, c.input(0), {c.input(0)->elements(), 1}), c.input(1))};
    });
}

}  // namespace tidemark
