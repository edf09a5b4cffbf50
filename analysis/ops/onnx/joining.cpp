#include "analysis/ops/onnx/joining.h"

#include <algorithm>

#include "analysis/ops/onnx/translator.h"

namespace tidemark::onnx {

Operand concatenate(Call& c, const Operands& parts, std::int64_t axis) {
    if (parts.size() == 1) return parts.front();
    Operand whole{parts.at(0).shape, parts.at(0).dtype};
    const int dim = whole.axis(axis);
    whole.shape[dim] = 0;
    for (const Operand& part : parts) {
        if (part.shape == Shape{0}) continue;
        Shape joined = part.shape;
        joined.at(dim) = whole.shape[dim];
        if (joined != whole.shape)
            refuse("shapes {} and {} cannot be joined", formatShape(parts.front().shape), formatShape(part.shape));
        whole.shape[dim] = toSize(static_cast<double>(whole.shape[dim] + part.shape[dim]));
    }
    fold(whole, parts, [&](Shape at) {
        auto part = parts.begin();
        for (; part->elements() == 0 || at[dim] >= part->shape[dim]; ++part) {
            if (part->elements() > 0) at[dim] -= part->shape[dim];
        }
        return elementAt(*part, at);
    });
    return whole.values ? whole : c.emit("cat", parts, whole, {arg("dim", dim)});
}

Operand stack(Call& c, const Operands& parts, std::int64_t axis) {
    const Operand& first = parts.at(0);
    if (first.rank() >= highestRank) refuse("its result has more than {} dimensions", highestRank);
    if (std::ranges::count(parts, first.shape, &Operand::shape) != std::ssize(parts))
        refuse("tensors of different shapes cannot be stacked");
    Operand whole{first.shape, first.dtype};
    const int dim = axisAmong(axis, first.rank() + 1);
    whole.shape.insert(whole.shape.begin() + dim, std::ssize(parts));
    fold(whole, parts, [&](Shape at) {
        const Operand& part = parts[at[dim]];
        at.erase(at.begin() + dim);
        return elementAt(part, at);
    });
    return whole.values ? whole : c.emit("stack", parts, whole, {arg("dim", dim)});
}

Shape evenSizes(std::int64_t whole, std::int64_t each, std::int64_t count) {
    Shape sizes;
    for (; std::ssize(sizes) < count; whole -= sizes.back()) sizes.push_back(std::min(each, whole));
    return sizes;
}

Operands partsOf(const Operand& x, int dim, const Shape& sizes) {
    Operands parts;
    std::int64_t offset = 0;
    for (const std::int64_t size : sizes) {
        if (size < 0 || offset + size > x.shape[dim]) refuse("the parts come to more than the size {}", x.shape[dim]);
        Operand& part = parts.emplace_back(Operand{x.shape, x.dtype});
        part.shape[dim] = size;
        fold(part, {&x, 1}, [&](Shape at) {
            at[dim] += offset;
            return elementAt(x, at);
        });
        offset += size;
    }
    return parts;
}

Operands unbind(Call& c, const Operand& x, int dim) {
    c.translator.spend(times(x.shape[dim], 4));
    Operands slices = partsOf(x, dim, Shape(x.shape[dim], 1));
    for (Operand& slice : slices) slice.shape.erase(slice.shape.begin() + dim);
    return x.values || slices.empty() ? slices : c.translator.emit("unbind", {x}, slices, {arg("dim", dim)});
}

}  // namespace tidemark::onnx
