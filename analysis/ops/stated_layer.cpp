// A layer whose costs are stated rather than derived: those of hand-written graphs, and fused ONNX operators.
#include "analysis/graph/arguments.h"
#include "analysis/ops/rule.h"

namespace tidemark {
namespace {

Layout bytesLayout(Bytes bytes) {
    return contiguousLayout({bytes}, DType::Opaque);
}

/// What the gradient of each input occupies: as much as the input, unless the layer that makes it says otherwise.
std::vector<Layout> gradientLayouts(const Invocation& c) {
    const Graph& graph = *c.t.step().graph;
    std::vector<Layout> layouts;
    for (std::size_t i = 0; i < c.inputs.size(); ++i) {
        if (!needsGrad(c.inputs[i])) continue;
        const OpId producer = graph.tensors[c.op.inputs[i]].producer;
        const bool byLayer = producer && graph.ops[producer].type == c.op.type;
        const Size* stated = byLayer ? argumentAs<Size>(graph.ops[producer], "gradient") : nullptr;
        layouts.push_back(stated != nullptr ? bytesLayout(stated->exported) : layoutLike(*c.inputs[i]));
    }
    return layouts;
}

Values lowerLayer(Invocation& c) {
    Tracer& t = c.t;
    const std::string_view saves = c.text("saves", "output");
    const Work forward{c.text("kernel", "layer"), c.number("flops", 0)};
    const Work backward{"layer_backward", c.number("backward_flops", 2 * forward.matrixFlops)};
    Values tracked = c.inputs;
    if (c.integer("trains", 0) != 0) {
        // It stands for weights that the file need not list, so that backward reaches the first layer.
        Var nothing;
        tracked.push_back(t.untracked(&nothing, {}, {}));
        tracked.back()->requiresGrad = true;
    }
    const Node node = t.node(std::move(tracked));
    Values saved = saves == "input" || saves == "both" ? c.inputs : Values();
    node.save(saved);

    std::vector<Layout> layouts;
    for (int i = 0; i < std::ssize(c.op.outputs); ++i) layouts.push_back(c.contiguous(i));
    const bool keepsMore = node && c.integer("extra", 0) > 0;
    if (keepsMore) layouts.push_back(bytesLayout(c.integer("extra", 0)));
    Values outputs = t.launchMany(forward, c.inputs, std::move(layouts));
    for (std::size_t i = saves == "output" || saves == "both" ? 0 : c.op.outputs.size(); i < outputs.size(); ++i)
        node.save(saved.emplace_back(outputs[i]));
    if (keepsMore) outputs.pop_back();

    const Bytes ownGradient = c.integer("gradient", -1);
    node.backward(
        outputs, [&t, backward, saved, ownGradient, inputs = c.inputs, layouts = gradientLayouts(c)](Values reads) {
            for (Value& grad : reads) {
                // The gradient of a summed output is one number, but a real loss gives a whole tensor.
                if (grad != nullptr && grad->elements() > 1 && grad->touchedBytes() == byteWidth(grad->dtype))
                    grad = t.launch({"clone"}, {grad}, ownGradient < 0 ? layoutLike(*grad) : bytesLayout(ownGradient));
            }
            reads.insert(reads.end(), saved.begin(), saved.end());
            const Values made = t.launchMany(backward, reads, layouts);
            Values grads(inputs.size());
            auto next = made.begin();
            for (std::size_t i = 0; i < inputs.size(); ++i) {
                if (!needsGrad(inputs[i])) continue;
                grads[i] = t.untracked(*next++, inputs[i]->shape, layoutLike(*inputs[i]).strides);
                grads[i]->dtype = inputs[i]->dtype;
            }
            return grads;
        });
    return outputs;
}

}  // namespace

void addStatedLayerRule(RuleTable& table) {
    table.add({"layer"}, lowerLayer);
}

}  // namespace tidemark
