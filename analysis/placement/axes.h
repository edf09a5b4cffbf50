#pragma once

#include "analysis/graph/graph.h"

namespace tidemark {

/// One factor of a tensor's dimension, such as the heads in a dimension of heads times their width.
struct Axis {
    TensorId tensor;
    int dim = 0;
    std::int64_t outer = 1;  ///< The product of the factors before it in that dimension.
};

/// All tensors that have an axis, and what happens to it. To split it in one of them is to split it in all.
struct Reach {
    std::vector<Axis> axes;
    std::vector<OpId> columns;     ///< Linear layers that make it.
    std::vector<OpId> rows;        ///< Linear layers that sum over it.
    std::vector<OpId> attentions;  ///< Products of two activations that run once for each of its elements.
    bool mixed = false;            ///< Some other operator needs the whole of it, as a norm does.
    bool external = false;         ///< An input or output of the model has it.
};

/// Follows an axis through a graph's operators, both ways, at the exported sizes.
class AxisFollower {
public:
    explicit AxisFollower(const Graph& graph);

    /// A tensor that has the axis twice is listed with the dimension that is met first.
    Reach follow(Axis seed);

    /// The elements of the axis and of the factors after it.
    std::int64_t extentOf(const Axis& axis) const;
    /// Whether it is made from parameters, and from no input.
    bool isWeight(TensorId tensor) const { return sources_[tensor] == fromParameter; }
    /// For a product of activations and a weight, the place of the former among its inputs; otherwise -1.
    int dataOfLinear(OpId op) const;
    /// Whether its result is its first input under another shape.
    bool onlyReshapes(OpId id) const;
    std::span<const OpId> readersOf(TensorId tensor) const;

    enum class Kind : std::uint8_t;

private:
    static constexpr char fromParameter = 1, fromInput = 2;

    void cross(OpId id, int slot, const Axis& axis, Reach& reach);
    void classify(OpId id, int slot, int label, bool passedOn, Reach& reach) const;
    void visit(const Axis& axis, Reach& reach);

    const Graph& graph_;
    Table<OpId, Kind> kinds_;
    Table<TensorId, char> sources_;
    std::vector<OpId> readers_;
    std::vector<int> firstReader_;
    Table<TensorId, int> seenIn_;  ///< The latest search that met it.
    int search_ = 0;
};

bool isGroupedProduct(const Op& op);

}  // namespace tidemark
