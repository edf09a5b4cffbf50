#include "analysis/placement/exchange.h"

#include "analysis/step/collective.h"

namespace tidemark {
namespace {

Layout resizedAt(const Var& x, int dim, std::int64_t size) {
    Shape shape = x.shape;
    shape.at(dim) = size;
    return contiguousLayout(std::move(shape), x.dtype);
}

}  // namespace

Bytes bytesOfLayout(const Layout& layout) {
    return packedBytes(layout.dtype, layout.elements());
}

Value asPart(Tracer& t, Value x, const Shape& shape) {
    if (x->shape == shape) return x;
    Value part = t.view(x, shape, layoutLike(Layout{shape, x->strides, x->dtype}).strides);
    return t.node({x}).backward(part, [&t, x](Value grad) {
        return Values{t.launch({"slice_backward"}, {grad}, contiguousLayout(x->shape, grad->dtype))};
    });
}

Values Exchange::launch(Collective collective, Group group, Bytes whole, const Values& reads,
                        std::vector<Layout> outputs, int times) const {
    const SideRun price = priceCollective(setup(), collective, group, whole);
    const int index = t_->now();
    Values made = t_->launchMany({.name = price.name, .opaque = true}, reads, std::move(outputs));
    if (t_->now() == index) return made;  // The tracer is only recalling results.
    Kernel& kernel = step_->kernels[index];
    kernel.family = collectiveFamily;
    kernel.seconds = times * price.seconds;
    kernel.bytesMoved = times * price.bytes;
    return made;
}

// Under a name of its own, so that plans count the model's kernels alike in every layout.
Value Exchange::reorder(Value x, Layout layout) const {
    return t_->launch({.name = "reorder_for_ranks", .opaque = true}, {x}, std::move(layout));
}

Value Exchange::allGathered(Value part, int dim, std::int64_t size) const {
    const Layout whole = resizedAt(*part, dim, size);
    Value result = launch(Collective::AllGather, Group::Tensor, bytesOfLayout(whole), {part}, {whole})[0];
    return reorders(dim) ? reorder(result, whole) : result;
}

Value Exchange::scattered(Value term, int dim) const {
    const Layout part = resizedAt(*term, dim, term->size(dim) / setup().tensorParallel);
    if (reorders(dim)) term = reorder(term, contiguousLayout(term->shape, term->dtype));
    return launch(Collective::ReduceScatter, Group::Tensor, bytesOfLayout(*term), {term}, {part})[0];
}

Value Exchange::summed(Value term) const {
    return launch(Collective::AllReduce, Group::Tensor, bytesOfLayout(*term), {term},
                  {contiguousLayout(term->shape, term->dtype)})[0];
}

Value Exchange::gather(Value part, int dim) const {
    return t_->node({part}).backward(allGathered(part, dim, part->size(dim) * setup().tensorParallel),
                                     [*this, dim](Value grad) { return Values{scattered(grad, dim)}; });
}

Value Exchange::gatherResult(Value part, int dim, std::int64_t size) const {
    return t_->node({part}).backward(allGathered(part, dim, size), [*this, part](Value grad) {
        return Values{reorder(t_->view(grad, part->shape, grad->strides), contiguousLayout(part->shape, grad->dtype))};
    });
}

Value Exchange::reduce(Value term) const {
    return t_->node({term}).backward(summed(term), [](Value grad) { return Values{grad}; });
}

Value Exchange::reduceScatter(Value term, int dim) const {
    return t_->node({term}).backward(scattered(term, dim), [*this, term, dim](Value grad) {
        return Values{allGathered(grad, dim, term->size(dim))};
    });
}

Value Exchange::reduceInBackward(Value x) const {
    const Node node = t_->node({x});
    if (!node) return x;
    return node.backward(t_->view(x, x->shape, x->strides), [*this](Value grad) { return Values{summed(grad)}; });
}

}  // namespace tidemark
