// nn.LSTM, nn.GRU and nn.RNN: one kernel a layer in cuDNN and oneDNN, otherwise a few for each time step.
#include <algorithm>
#include <stdexcept>

#include "analysis/ops/rule.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

/// One direction of one layer.
struct RecurrentLayer {
    Value x;                 ///< [time, batch, features]
    Values weights;          ///< For the input, for the state, and then any biases.
    std::int64_t width = 0;  ///< Of the state.

    std::int64_t gates() const { return weights.at(0)->size(0); }
    std::int64_t rows() const { return x->size(0) * x->size(1); }
    Value bias(std::size_t index) const { return weights.size() > 3 ? weights[2 + index] : nullptr; }
};

/// Gates, and states with their gradients. Rows are padded to cache lines, and each part to a page.
Bytes oneDnnWorkspace(const RecurrentLayer& layer) {
    const auto part = [](std::int64_t rows, std::int64_t width) {
        const std::int64_t aligned = (width + 15) / 16 * 16;
        return (elementsOf({rows, aligned + (aligned % 256 == 0 ? 16 : 0), 4}) + 4095) / 4096 * 4096;
    };
    const std::int64_t stateRows = 2 * (layer.rows() + layer.x->size(1));
    return part(layer.rows(), layer.gates()) + part(layer.rows(), layer.width) +
           5 * part(stateRows, std::max(layer.width, layer.x->size(2))) + 2 * part(stateRows, layer.width);
}

/// For each step it takes the room of five states in an LSTM, six in a GRU and one otherwise.
Bytes cuDnnReserve(const RecurrentLayer& layer) {
    const std::int64_t gates = layer.gates() / std::max<std::int64_t>(layer.width, 1);
    const std::int64_t states = gates == 1 ? 1 : gates == 3 ? 6 : gates + 1;
    return elementsOf({layer.rows(), states, layer.width, byteWidth(layer.x->dtype)});
}

Value runFusedLayer(Tracer& t, const RecurrentLayer& layer) {
    Values inputs = layer.weights;
    inputs.push_back(layer.x);
    const auto perRow = static_cast<double>(layer.weights[0]->elements() + layer.weights.at(1)->elements());
    const double flops = 2 * perRow * static_cast<double>(layer.rows());
    const Bytes workspace = !t.gradEnabled ? 0 : t.onCuda() ? cuDnnReserve(layer) : oneDnnWorkspace(layer);

    const Layout result = contiguousLayout({layer.x->size(0), layer.x->size(1), layer.width}, layer.x->dtype);
    return runSimple(t, {{t.onCuda() ? "_cudnn_rnn" : "mkldnn_rnn_layer", flops},
                         {t.onCuda() ? "_cudnn_rnn_backward" : "mkldnn_rnn_layer_backward", 2 * flops},
                         inputs,
                         inputs,
                         {result, contiguousLayout({workspace}, DType::UInt8)},
                         true})
        .front();
}

/// A GRU's step saves its hidden gates, the new gate and two copies made before products in place.
Value gatedStep(Tracer& t, Value fromInput, Value fromState, Value state) {
    const Layout extras = contiguousLayout({t.gradEnabled ? 3 : 0, state->elements()}, state->dtype);
    const Values inputs{fromInput, fromState, state};
    return runSimple(t, {{"gru_cell"}, {"gru_cell_backward"}, inputs, {fromState, state}, {layoutLike(*state), extras}})
        .front();
}

Value runSteps(Tracer& t, const RecurrentLayer& layer, Value state) {
    constexpr std::int64_t longest = 100'000;
    if (layer.x->size(0) > longest) refuse("a recurrent layer has more than {} time steps", longest);
    Value gates = linear(t, layer.x, layer.weights[0], layer.bias(0));
    Values states;
    for (Value fromInput : unbind(t, gates)) {
        Value fromState = linear(t, state, layer.weights.at(1), layer.bias(1));
        state = layer.gates() > layer.width ? gatedStep(t, fromInput, fromState, state)
                                            : runSimple(t, {{"tanh"},
                                                            {"tanh_backward"},
                                                            {add(t, fromState, fromInput, true)},
                                                            {},
                                                            {layoutLike(*state)},
                                                            true})
                                                  .front();
        states.push_back(state);
    }
    Value result = stack(t, states);
    t.hold(gates);
    return result;
}

Values lowerRecurrentLayers(Invocation& c) {
    Tracer& t = c.t;
    if (c.has("batch_sizes")) return {};  // A packed sequence.
    const int firstKernel = t.now();
    const bool isLstm = c.op.type == "lstm";
    const bool fused = isLstm || t.onCuda();
    const bool batchFirst = c.integer("batch_first", 0) != 0;
    const std::int64_t layers = c.integer("num_layers", 1);
    const std::int64_t directions = c.integer("bidirectional", 0) != 0 ? 2 : 1;
    const Value initial = c.input(1);
    const std::ptrdiff_t firstWeight = isLstm ? 3 : 2;
    const std::ptrdiff_t each = (std::ssize(c.inputs) - firstWeight) / directions / std::max<std::int64_t>(layers, 1);
    if (layers < 1 || each < 2) throw std::out_of_range("weights");

    Value x = batchFirst ? transpose(t, c.input(0), 0, 1) : c.input(0);
    if (fused) x = contiguous(t, x);
    auto weights = c.inputs.begin() + firstWeight;
    for (std::int64_t depth = 0; depth < layers; ++depth) {
        if (depth > 0 && c.training() && c.number("dropout", 0) > 0) x = dropout(t, x);
        Values results;
        for (; std::ssize(results) < directions; weights += each) {
            const RecurrentLayer layer{x, Values(weights, weights + each), initial->size(-1)};
            results.push_back(fused ? runFusedLayer(t, layer) : runSteps(t, layer, unbind(t, initial).at(0)));
        }
        x = directions > 1 ? concatenate(t, results, 2) : results.front();
    }
    Values outputs{batchFirst ? transpose(t, x, 0, 1) : x};
    // The last states. Their gradient is a part of the output's, so it counts only if there is no other.
    for (int i = 1; i < std::ssize(c.op.outputs); ++i) {
        Value last = t.launch({.name = "stack", .gathers = true}, {x}, c.contiguous(i));
        outputs.push_back(t.node({x}).backward(last, [&t, x](Value grad) {
            const bool alone = x->grad == nullptr && x->pendingUses == 1;
            return Values{alone ? t.launch({"zeros"}, {grad}, layoutLike(*x)) : nullptr};
        }));
    }
    t.makeOpaque(firstKernel);
    return outputs;
}

}  // namespace

void addRecurrentRules(RuleTable& table) {
    table.add({"lstm", "gru", "rnn_tanh", "rnn_relu"}, lowerRecurrentLayers, Autocast::Lower);
}

}  // namespace tidemark
