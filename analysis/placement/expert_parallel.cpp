// Each rank has some of the experts. Rows travel to their expert's rank, and the results come back.
#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/placement/rank.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

struct RowTraffic {
    Exchange exchange;
    std::int64_t own = 0, received = 0;  ///< Rows.
    bool sorts = false;  ///< They arrive by sender, and a rank with several experts needs them by expert.

    /// Tensor-parallel ranks each send a share of the rows, and then pool what they get.
    Value send(Value x, bool toExperts) const {
        const int sharing = exchange.setup().tensorParallel;
        const Layout arrived = contiguousLayout({toExperts ? received : own, x->size(1)}, x->dtype);
        const Bytes bytes = packedBytes(x->dtype, elementsOf({received, x->size(1)}));
        if (sorts && !toExperts) x = exchange.reorder(x, contiguousLayout(x->shape, x->dtype));
        if (sharing > 1 && !toExperts) exchange.launch(Collective::ReduceScatter, Group::Tensor, bytes, {x}, {});
        x = exchange.launch(Collective::AllToAll, Group::Expert, bytes / sharing, {x}, {arrived})[0];
        if (sharing > 1 && toExperts) exchange.launch(Collective::AllGather, Group::Tensor, bytes, {x}, {});
        return sorts && toExperts ? exchange.reorder(x, arrived) : x;
    }

    std::function<Value(Value)> towards(bool experts) const {
        return [*this, experts](Value x) {
            return exchange.tracer().node({x}).backward(
                send(x, experts), [*this, experts](Value grad) { return Values{send(grad, !experts)}; });
        };
    }
};

/// Gives the tensors between the first product and the last as many rows as arrive.
void resizeRows(const RankProgram& rank, const Mixture& mixture, TensorId rows, const RowTraffic& traffic) {
    Step& step = rank.step;
    std::set<TensorId> arrived{rows};
    const auto hasRows = [&](TensorId id) { return !step.shapes[id].empty() && step.shapes[id][0] == traffic.own; };
    for (OpId id = mixture.products.front(); id <= mixture.products.back(); ++id.value) {
        const Op& op = step.graph->ops[id];
        const bool multiplies = std::ranges::count(mixture.products, id) > 0;
        if (!multiplies && std::ranges::none_of(op.inputs, [&](TensorId read) { return arrived.contains(read); }))
            continue;
        for (int i = 0; i < (multiplies ? 1 : std::ssize(op.inputs)); ++i) {
            if (arrived.contains(op.inputs[i]) || !hasRows(op.inputs[i])) continue;
            Shape shape = step.shapes[op.inputs[i]];
            shape[0] = traffic.received;
            rank.takePart(id, i, std::move(shape));
        }
        for (const TensorId made : op.outputs) {
            if (!hasRows(made)) continue;
            step.shapes[made][0] = traffic.received;
            arrived.insert(made);
        }
    }
}

}  // namespace

void splitExperts(const RankProgram& rank) {
    Step& step = rank.step;
    const Graph& graph = *step.graph;
    const int ranks = step.setup.expertParallel;
    const double imbalance = step.setup.expertImbalance;
    if (!(imbalance >= 1 && imbalance <= ranks))
        refuse("among {} ranks the experts' imbalance lies between 1 and {}, and cannot be {}", ranks, ranks,
               imbalance);
    for (const Mixture& mixture : rank.structure.mixtures) {
        for (const TensorId id : mixture.weights) {
            step.shapes[id][0] = mixture.experts / ranks;
            if (Value resident = rank.program.values[id]) step.storages[resident->storage].ofExperts = true;
        }
        const TensorId rows = graph.ops[mixture.products.front()].inputs[0];
        const std::int64_t own = step.shapes[rows][0];
        const RowTraffic traffic{rank.exchange, own, std::llround(static_cast<double>(own) * imbalance),
                                 mixture.experts > ranks};
        if (traffic.received != own) resizeRows(rank, mixture, rows, traffic);
        rank.whenMade(rows, traffic.towards(true));
        rank.whenMade(graph.ops[mixture.products.back()].outputs[0], traffic.towards(false));
    }
}

}  // namespace tidemark
