#include "analysis/ops/primitives.h"

namespace tidemark {

Value preserve(Tracer& t, const Node& node, Value x, bool overwritten) {
    Value kept = node && overwritten ? t.launch({"clone"}, {x}, layoutLike(*x)) : x;
    node.save(kept);
    return kept;
}

Values gradientsFor(Tracer& t, const Work& work, const Values& reads, const Values& inputs) {
    std::vector<Layout> layouts;
    for (Value input : inputs) {
        if (needsGrad(input)) layouts.push_back(imageLayout(input->shape, input->dtype, *input));
    }
    const Values made = t.launchMany(work, reads, std::move(layouts));
    Values gradients;
    auto next = made.begin();
    for (Value input : inputs) gradients.push_back(needsGrad(input) ? *next++ : nullptr);
    return gradients;
}

Values runSimple(Tracer& t, SimpleOp op) {
    const Node node = t.node(op.inputs);
    node.save(op.saved);
    Values outputs = t.launchMany(op.forward, op.inputs, std::move(op.outputs));
    for (std::size_t i = op.savesResult ? 0 : 1; i < outputs.size(); ++i) {
        node.save(outputs[i]);
        op.saved.push_back(outputs[i]);
    }
    node.backward(outputs.at(0),
                  [&t, work = op.backward, inputs = std::move(op.inputs), saved = std::move(op.saved)](Value grad) {
                      Values reads{grad};
                      reads.insert(reads.end(), saved.begin(), saved.end());
                      return gradientsFor(t, work, reads, inputs);
                  });
    return outputs;
}

}  // namespace tidemark
