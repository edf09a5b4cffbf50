// Megatron-LM's scheme. Within a block each rank has some of the heads or of the width, for all tokens. Between blocks
// it has the full width, and with sequence parallelism only some of the tokens.
#include <fmt/format.h>

#include <algorithm>

#include "analysis/placement/rank.h"

namespace tidemark {
namespace {

class TensorSplitter {
public:
    explicit TensorSplitter(const RankProgram& rank)
        : rank_(rank),
          step_(rank.step),
          graph_(*step_.graph),
          axes_(rank.structure.axes),
          ranks_(step_.setup.tensorParallel),
          parts_(graph_.tensors.size()) {}

    void run(const Table<OpId, char>& heads) {
        for (const Reach& block : rank_.structure.blocks) {
            for (const Axis& axis : block.axes) parts_[axis.tensor].splitDim = axis.dim;
            for (const OpId row : block.rows) parts_[sumOf(row)].isTerm = true;
        }
        splitTables();
        for (const OpId id : graph_.ops.ids()) {
            if (heads[id] != 0 && axes_.dataOfLinear(id) >= 0) splitHead(id);
        }
        shareWithTwins();
        findEntries();
        if (splitsSequence(step_.setup)) cutTokens();
        for (const OpId id : graph_.ops.ids()) addExchanges(id);
        for (const TensorId id : graph_.tensors.ids()) {
            const Part& part = parts_[id];
            const int dim = part.splitDim >= 0 ? part.splitDim : part.someTokens && !part.isTerm ? part.tokenDim : -1;
            if (dim >= 0) step_.shapes[id][dim] = (step_.shapes[id][dim] + ranks_ - 1) / ranks_;
        }
    }

private:
    /// What a rank has of a tensor.
    struct Part {
        int splitDim = -1;
        int tokenDim = -1;
        bool isTerm = false;      ///< It is made as one term of a sum over the ranks.
        bool someTokens = false;  ///< It is made, or summed, for this rank's tokens only.
        bool enters = false;      ///< A block reads it, so all its readers get all tokens.
        bool joined = false;      ///< It is made split, and then gathered.

        bool staysCut() const { return someTokens && !enters; }
    };

    const Mixture* mixtureOf(OpId op) const {
        if (!isGroupedProduct(graph_.ops[op])) return nullptr;
        const auto found = std::ranges::find_if(
            rank_.structure.mixtures, [&](const Mixture& each) { return std::ranges::count(each.products, op) > 0; });
        return found == rank_.structure.mixtures.end() ? nullptr : &*found;
    }

    /// Experts' terms are summed once they are tokens again, which are fewer than their rows.
    TensorId sumOf(OpId row) const {
        const Mixture* mixture = mixtureOf(row);
        return mixture != nullptr ? mixture->result : graph_.ops[row].outputs[0];
    }

    /// The longest tables are the vocabulary's. A rank looks up the tokens that it has rows for.
    void splitTables() {
        std::vector<const Op*> lookups;
        std::int64_t longest = 0;
        for (const Op& op : graph_.ops) {
            if (op.type != "embedding" || op.inputs.empty() || op.outputs.empty()) continue;
            if (graph_.tensors[op.inputs[0]].role != TensorRole::Parameter || step_.shapes[op.inputs[0]].empty())
                continue;
            lookups.push_back(&op);
            longest = std::max(longest, step_.shapes[op.inputs[0]][0]);
        }
        for (const Op* op : lookups) {
            if (step_.shapes[op->inputs[0]][0] != longest || parts_[op->inputs[0]].splitDim > 0) continue;
            parts_[op->inputs[0]].splitDim = 0;
            parts_[op->outputs[0]].isTerm = true;
        }
    }

    void splitHead(OpId head) {
        const TensorId logits = graph_.ops[head].outputs[0];
        const Reach reach = axes_.follow({logits, static_cast<int>(step_.shapes[logits].size()) - 1});
        const auto clashes = [&](const Axis& axis) {
            return parts_[axis.tensor].splitDim >= 0 && parts_[axis.tensor].splitDim != axis.dim;
        };
        if (!reach.rows.empty() || std::ranges::any_of(reach.axes, clashes)) return;
        const TensorSplit split = step_.setup.tensorSplit;
        const bool staysSplit = split == TensorSplit::SequenceAndLoss || split == TensorSplit::Loss;
        for (const Axis& axis : reach.axes) {
            const bool madeSplit = std::ranges::count(reach.columns, graph_.tensors[axis.tensor].producer) > 0;
            if (staysSplit || madeSplit || axes_.isWeight(axis.tensor)) parts_[axis.tensor].splitDim = axis.dim;
            parts_[axis.tensor].joined = madeSplit && !staysSplit;
        }
    }

    void shareWithTwins() {
        for (const bool toFirst : {true, false}) {
            for (const TensorId id : graph_.tensors.ids()) {
                const TensorId first = graph_.tensors[id].tiedTo;
                if (!first) continue;
                if (!toFirst) parts_[id].splitDim = parts_[first].splitDim;
                if (parts_[first].splitDim < 0) parts_[first].splitDim = parts_[id].splitDim;
            }
        }
    }

    bool isInBlock(const Op& op) const {
        return op.type == "scaled_dot_product_attention" ||
               std::ranges::any_of(op.outputs, [&](TensorId made) { return parts_[made].splitDim >= 0; });
    }

    /// The exchange comes before any views, so that all layers that read one tensor share it.
    void findEntries() {
        for (const OpId id : graph_.ops.ids()) {
            if (!isInBlock(graph_.ops[id])) continue;
            const Mixture* mixture = mixtureOf(id);
            for (TensorId input : graph_.ops[id].inputs) {
                if (parts_[input].splitDim >= 0 || axes_.isWeight(input)) continue;
                if (mixture != nullptr) input = mixture->tokens;
                while (graph_.tensors[input].producer && axes_.onlyReshapes(graph_.tensors[input].producer) &&
                       !parts_[input].isTerm)
                    input = graph_.ops[graph_.tensors[input].producer].inputs[0];
                parts_[input].enters = true;
            }
        }
    }

    void findTokens() {
        for (const Axis& queries : rank_.structure.queries) {
            if (parts_[queries.tensor].tokenDim >= 0 || axes_.extentOf(queries) < 2) continue;
            for (const Axis& axis : axes_.follow(queries).axes) {
                if (parts_[axis.tensor].tokenDim < 0) parts_[axis.tensor].tokenDim = axis.dim;
            }
        }
    }

    /// A sum leaves each rank its own tokens, and so does all that is made from them until the next block.
    void cutTokens() {
        findTokens();
        bool even = true;
        for (const Op& op : graph_.ops) {
            const bool fromCut = std::ranges::any_of(op.inputs, [&](TensorId read) { return parts_[read].staysCut(); });
            for (const TensorId made : op.outputs) {
                Part& part = parts_[made];
                part.someTokens = (fromCut || part.isTerm) && part.tokenDim >= 0 && part.splitDim < 0;
                even &= !part.someTokens || step_.shapes[made][part.tokenDim] % ranks_ == 0;
            }
        }
        if (even) return;
        for (Part& part : parts_) part.someTokens = false;
        rank_.exchange.tracer().assume(
            fmt::format("The tokens do not divide among {} ranks, so there is no sequence parallelism.", ranks_));
    }

    void takeOwnTokens(OpId id) {
        const Op& op = graph_.ops[id];
        const auto isCut = [&](TensorId made) { return parts_[made].someTokens && !parts_[made].isTerm; };
        if (std::ranges::none_of(op.outputs, isCut)) return;
        for (int i = 0; i < std::ssize(op.inputs); ++i) {
            const Part& part = parts_[op.inputs[i]];
            if (part.staysCut() || part.tokenDim < 0) continue;
            Shape shape = step_.shapes[op.inputs[i]];
            shape[part.tokenDim] = std::max<std::int64_t>(1, shape[part.tokenDim] / ranks_);
            rank_.takePart(id, i, std::move(shape));
        }
    }

    void addExchanges(OpId id) {
        const Op& op = graph_.ops[id];
        const Exchange exchange = rank_.exchange;
        takeOwnTokens(id);
        for (const TensorId made : op.outputs) {
            const Part part = parts_[made];
            if (part.isTerm) {
                rank_.whenMade(made, [=](Value x) {
                    return part.someTokens ? exchange.reduceScatter(x, part.tokenDim) : exchange.reduce(x);
                });
            }
            if (part.enters) {
                rank_.whenMade(made, [=](Value x) {
                    return part.someTokens ? exchange.gather(x, part.tokenDim) : exchange.reduceInBackward(x);
                });
            }
            if (part.joined) {
                rank_.whenMade(made, [=, size = step_.shapes[made][part.splitDim]](Value x) {
                    return exchange.gatherResult(x, part.splitDim, size);
                });
            }
        }
        if (op.type != "cross_entropy_loss" || op.inputs.size() < 2 || op.outputs.size() != 1) return;
        if (parts_[op.inputs[0]].splitDim < 0 || parts_[op.inputs[0]].joined) return;
        rank_.program.instructions[id].lower = [exchange](Invocation& call) {
            return Values{parallelCrossEntropy(exchange, call.input(0), call.input(1), call.shape())};
        };
    }

    const RankProgram& rank_;
    Step& step_;
    const Graph& graph_;
    AxisFollower& axes_;
    const int ranks_;
    Table<TensorId, Part> parts_;
};

}  // namespace

bool splitsSequence(const Setup& setup) {
    return setup.tensorSplit == TensorSplit::SequenceAndLoss || setup.tensorSplit == TensorSplit::Sequence;
}

void splitTensors(const RankProgram& rank, const Table<OpId, char>& heads) {
    TensorSplitter(rank).run(heads);
}

}  // namespace tidemark
