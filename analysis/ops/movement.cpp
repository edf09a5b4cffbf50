// Operators that copy elements about: joining, padding, gathering and scattering.
#include <algorithm>

#include "analysis/ops/rule.h"

namespace tidemark {
namespace {

Values integerInputs(const Invocation& c) {
    Values indices;
    std::ranges::copy_if(c.inputs, std::back_inserter(indices), [](Value input) { return !isFloating(input->dtype); });
    return indices;
}

Values lowerJoin(Invocation& c) {
    Tracer& t = c.t;
    if (c.autocasting && !t.onCuda()) {
        // The CPU's autocast widens each part first; CUDA's kernel does so as it reads.
        const DType widest = c.type();
        for (Value& input : c.inputs) input = isHalf(input->dtype) ? cast(t, input, widest) : input;
    }
    const bool channelsLast = std::ranges::all_of(c.inputs, [](Value input) { return input->isChannelsLast(); });
    const bool stacks = c.op.type == "stack";
    Value result = t.launch({stacks ? "stack" : "cat"}, c.inputs,
                            channelsLast && !stacks ? channelsLastLayout(c.shape(), c.type()) : c.contiguous());
    const int dim = result->axis(c.integer("dim", 0));
    // Each gradient is a view, so the whole stays until the last part is used.
    return {t.node(c.inputs).backward(result, [&t, inputs = c.inputs, stacks, dim](Value grad) {
        Shape strides = grad->strides;
        if (stacks && !strides.empty()) strides.erase(strides.begin() + dim);
        Values grads;
        for (Value input : inputs)
            grads.push_back(input->shape.size() == strides.size() ? t.view(grad, input->shape, strides) : nullptr);
        return grads;
    })};
}

Values lowerPad(Invocation& c) {
    Value x = c.input(0);
    const bool constant =
        c.op.type == "constant_pad_nd" || (c.op.type == "pad" && c.text("mode", "constant") == "constant");
    const Work work{.name = constant ? "constant_pad_nd" : "pad", .opaque = !constant};
    return runSimple(c.t, {work, work, {x}, constant ? Values{} : Values{x}, {imageLayout(c.shape(), x->dtype, *x)}});
}

/// Backward makes zeros of the source's size and scatters into them, in place or into a second copy.
Values lowerGather(Invocation& c) {
    Tracer& t = c.t;
    Value x = c.input(0);
    const Values indices(c.inputs.begin() + 1, c.inputs.end());
    const Node node = t.node({x});
    if (c.op.type == "gather") node.save(x);
    node.save(indices);
    Value result = t.launch({.name = c.op.type, .gathers = true}, c.inputs,
                            c.op.type == "index" ? layoutLike(c.exportedLayout()) : c.contiguous());
    return {node.backward(result, [&t, x, indices](Value grad) {
        Values reads = indices;
        reads.push_back(grad);
        return Values{
            t.overwrite({"index_put_"}, t.launch({"new_zeros"}, {}, contiguousLayout(x->shape, grad->dtype)), reads)};
    })};
}

Values lowerEmbedding(Invocation& c) {
    return runSimple(c.t, {{.name = "embedding", .gathers = true},
                           {"embedding_dense_backward"},
                           c.inputs,
                           {c.input(1)},
                           {c.contiguous()}});
}

/// Writes values into `self` or a copy of it. An adding scatter hands `self` its gradient unchanged.
Values lowerScatter(Invocation& c) {
    Tracer& t = c.t;
    Value self = c.input(0);
    const Values indices = isFloating(self->dtype) ? integerInputs(c) : Values{};
    const Node node = t.node(c.inputs);
    node.save(indices);
    const bool adds = c.op.type.find("add") != std::string::npos || c.integer("accumulate", 0) != 0;
    if (c.op.type.starts_with("index_add")) node.save(c.inputs.back());
    Value result = c.inPlace ? t.overwrite({c.op.type}, self, Values(c.inputs.begin() + 1, c.inputs.end()))
                             : t.launch({c.op.type}, c.inputs, layoutLike(*self));
    return {node.backward(result, [&t, inputs = c.inputs, adds](Value grad) {
        Values grads(inputs.size());
        if (needsGrad(inputs[0])) grads[0] = adds ? grad : t.launch({"scatter"}, {grad}, layoutLike(*grad));
        for (std::size_t i = 1; i < inputs.size(); ++i) {
            if (!needsGrad(inputs[i])) continue;
            grads[i] =
                t.launch({.name = "gather", .gathers = true}, {grad}, contiguousLayout(inputs[i]->shape, grad->dtype));
        }
        return grads;
    })};
}

Values lowerAssign(Invocation& c) {
    Tracer& t = c.t;
    Value self = c.input(0);
    Value source = c.input(1);
    Value result = c.inPlace ? t.overwrite({.name = "copy_", .blind = true}, self, {source})
                             : t.launch({"copy"}, {source}, layoutLike(*self));
    return {t.node({self, source}).backward(result, [&t, self](Value grad) {
        return Values{needsGrad(self) ? t.launch({"zeros_like"}, {}, layoutLike(*grad)) : nullptr, grad};
    })};
}

}  // namespace

void addMovementRules(RuleTable& table) {
    table.add({"cat", "concat", "concatenate", "stack"}, lowerJoin);
    table.add({"pad", "constant_pad_nd", "reflection_pad1d", "reflection_pad2d", "replication_pad1d",
               "replication_pad2d", "replication_pad3d"},
              lowerPad);
    table.add({"index", "index_select", "gather", "take_along_dim", "masked_select"}, lowerGather);
    table.add({"embedding"}, lowerEmbedding);
    table.add({"scatter", "scatter_add", "index_put", "index_add", "index_copy", "index_fill", "masked_scatter",
               "slice_scatter", "select_scatter"},
              lowerScatter);
    table.add({"copy"}, lowerAssign);
    table.add({"roll", "flip", "repeat", "tile", "repeat_interleave", "pixel_shuffle", "pixel_unshuffle",
               "channel_shuffle", "im2col", "col2im"},
              [](Invocation& c) {
                  const Work work{.name = c.op.type, .opaque = c.op.type == "tile" || c.op.type == "repeat_interleave"};
                  return runSimple(c.t, {work, work, c.inputs, {}, {layoutLike(c.exportedLayout())}});
              });
    table.add({"glu"}, [](Invocation& c) {
        return runSimple(c.t, {{"glu"}, {"glu_backward"}, c.inputs, c.inputs, {c.contiguous()}});
    });
}

}  // namespace tidemark
