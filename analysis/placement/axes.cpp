// As in einsum, each dimension of an operator's inputs and outputs gets a label, and equal labels are one axis.
#include "analysis/placement/axes.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "analysis/graph/arguments.h"

namespace tidemark {

enum class AxisFollower::Kind : std::uint8_t {
    Aligned,   ///< Dimensions match from the last, where their sizes are equal.
    Resizing,  ///< The same, whatever their sizes.
    Normalising,
    Converting,  ///< Aligned, but only its first input is data.
    Reshaping,
    Permuting,
    Dropping,  ///< The operands of lower rank lack the dimensions that "dim" names.
    Linear,
    Product,
    BiasedProduct,
    Grouped,
    Attention,
    Embedding,
    Indexing,
    Unrelated,
};

namespace {

using AxisKind = AxisFollower::Kind;

// Other labels count dimensions from the last.
constexpr int noLabel = -1, summedLabel = 100, keysLabel = 101, valuesLabel = 102;

AxisKind axisKindOf(const Op& op) {
    using enum AxisFollower::Kind;
    static const auto kinds = [] {
        std::unordered_map<std::string_view, AxisKind> all;
        const auto add = [&](AxisKind kind, std::initializer_list<std::string_view> types) {
            for (const std::string_view type : types) all[type] = kind;
        };
        add(Resizing, {"cat", "concat", "concatenate", "slice", "narrow", "split", "split_with_sizes", "chunk",
                       "tensor_split", "pad", "constant_pad_nd", "repeat", "repeat_interleave", "glu"});
        add(Normalising, {"layer_norm", "native_layer_norm", "rms_norm", "_fused_rms_norm"});
        add(Converting, {"to", "type_as", "expand_as", "index_select"});
        add(Reshaping, {"view", "view_as", "_unsafe_view", "reshape", "reshape_as", "flatten", "unflatten", "squeeze",
                        "unsqueeze", "view_as_real", "view_as_complex"});
        add(Permuting, {"permute", "transpose", "swapaxes", "swapdims", "t", "mT"});
        add(Dropping, {"select", "unbind", "stack", "sum", "mean", "amax", "max", "argmax", "var", "logsumexp",
                       "linalg_vector_norm"});
        add(Linear, {"linear"});
        add(Product, {"matmul", "mm", "bmm"});
        add(BiasedProduct, {"addmm", "baddbmm"});
        add(Attention, {"scaled_dot_product_attention"});
        add(Embedding, {"embedding"});
        add(Indexing, {"index"});
        add(Unrelated,
            {"new_empty", "new_zeros", "new_ones", "new_full", "cross_entropy_loss", "nll_loss", "einsum", "conv1d",
             "conv2d", "conv3d", "convolution", "batch_norm", "group_norm", "as_strided", "movedim", "lstm", "gru"});
        return all;
    }();
    if (isGroupedProduct(op)) return Grouped;
    if (op.outputs.empty() || op.type.starts_with("tidemark::")) return Unrelated;
    const auto found = kinds.find(op.type);
    return found == kinds.end() ? Aligned : found->second;
}

/// An operator's inputs and then its outputs.
class Operands {
public:
    Operands(const Graph& graph, const Op& op, AxisKind kind) : graph_(graph), op_(op), kind_(kind) {}

    int count() const { return inputs() + static_cast<int>(op_.outputs.size()); }
    bool isOutput(int slot) const { return slot >= inputs(); }
    TensorId tensor(int slot) const { return isOutput(slot) ? op_.outputs[slot - inputs()] : op_.inputs[slot]; }
    int rank(int slot) const { return static_cast<int>(graph_.tensors[tensor(slot)].shape.size()); }
    std::int64_t size(int slot, int dim) const { return graph_.tensors[tensor(slot)].shape[dim].exported; }

    int label(int slot, int dim) const {
        using enum AxisFollower::Kind;
        const int back = rank(slot) - 1 - dim;
        const int role = isOutput(slot) ? -1 : slot;
        switch (kind_) {
            case Converting:
                return role > 0 ? noLabel : back;
            case Permuting:
                return isOutput(slot) ? sourceOf(dim, rank(slot)) : dim;
            case Dropping:
                return amongAll(slot, dim);
            case Linear:
                return (role == 0 || role == 1) && back == 0 ? summedLabel : role == 1 ? 0 : back;
            case Product:
                return ofProduct(role, back);
            case BiasedProduct:
                return ofProduct(role - 1, back);
            case Grouped:
                return role > 1 || back > 1 ? noLabel : ofProduct(role, back);
            case Attention:
                return ofAttention(role, back);
            case Embedding:
                return role == 0 && back > 0 ? noLabel : back + (role == 1 ? 1 : 0);
            case Indexing:
                return ofIndex(role, dim, back);
            default:
                return back;
        }
    }

    /// Where an axis of one side of a reshape is on the other.
    std::optional<Axis> reshaped(int slot, const Axis& axis) const {
        if (slot > 0 && !isOutput(slot)) return std::nullopt;
        const int other = isOutput(slot) ? 0 : inputs();
        std::int64_t before = axis.outer;
        for (int dim = 0; dim < axis.dim; ++dim) before *= size(slot, dim);
        for (int dim = 0; dim < rank(other) && before > 0; ++dim) {
            const std::int64_t length = size(other, dim);
            if (length > before)
                return length % before == 0 ? std::optional(Axis{tensor(other), dim, before}) : std::nullopt;
            if (length == 0 || before % length != 0) break;
            before /= length;
        }
        return std::nullopt;
    }

private:
    int inputs() const { return static_cast<int>(op_.inputs.size()); }

    static int ofProduct(int role, int back) {
        return (role == 0 && back == 0) || (role == 1 && back == 1) ? summedLabel : back;
    }

    static int ofAttention(int role, int back) {
        if (back > 1) return back;
        if (back == 1) return role == 1 || role == 2 ? keysLabel : back;
        if (role == 0 || role == 1) return summedLabel;
        return role > 2 ? keysLabel : valuesLabel;
    }

    /// Only `x[indices]` is followed.
    int ofIndex(int role, int dim, int back) const {
        const auto* indices = argumentAs<std::vector<TensorId>>(op_, "indices");
        if (indices == nullptr || indices->size() != 1 || (role == 0 && dim == 0)) return noLabel;
        return role == 1 ? back + rank(0) - 1 : back;
    }

    std::int64_t integer(std::string_view name, std::int64_t fallback) const {
        const auto* given = argumentAs<Size>(op_, name);
        return given != nullptr ? given->exported : fallback;
    }

    static int wrapped(std::int64_t dim, int rank) { return static_cast<int>(dim < 0 ? dim + rank : dim); }

    int sourceOf(int dim, int rank) const {
        if (const auto* order = argumentAs<std::vector<Size>>(op_, "dims"))
            return dim < std::ssize(*order) ? wrapped((*order)[dim].exported, rank) : noLabel;
        const int a = wrapped(integer("dim0", integer("axis0", -2)), rank);
        const int b = wrapped(integer("dim1", integer("axis1", -1)), rank);
        return dim == a ? b : dim == b ? a : dim;
    }

    /// The dimension's place in the operand of the highest rank.
    int amongAll(int slot, int dim) const {
        const int highest = std::max(rank(0), rank(count() - 1));
        if (rank(slot) == highest) return dim;
        const auto* several = argumentAs<std::vector<Size>>(op_, "dim");
        const auto isDropped = [&](int place) {
            const auto names = [&](const Size& named) { return wrapped(named.exported, highest) == place; };
            return several != nullptr ? std::ranges::any_of(*several, names) : names({integer("dim", 0)});
        };
        for (int place = 0; place < highest; ++place) {
            if (!isDropped(place) && dim-- == 0) return place;
        }
        return noLabel;
    }

    const Graph& graph_;
    const Op& op_;
    AxisKind kind_;
};

}  // namespace

bool isGroupedProduct(const Op& op) {
    return (op.type == "_grouped_mm" || op.type == "transformers::grouped_mm_fallback") && op.inputs.size() >= 3 &&
           op.outputs.size() == 1;
}

AxisFollower::AxisFollower(const Graph& graph)
    : graph_(graph),
      sources_(graph.tensors.size(), 0),
      firstReader_(graph.tensors.size() + 1, 0),
      seenIn_(graph.tensors.size(), 0) {
    for (const TensorId id : graph.tensors.ids()) {
        if (graph.tensors[id].role == TensorRole::Parameter) sources_[id] = fromParameter;
        if (graph.tensors[id].role == TensorRole::Input) sources_[id] = fromInput;
    }
    kinds_.reserve(graph.ops.size());
    for (const Op& op : graph.ops) {
        const Kind kind = kinds_[kinds_.add(axisKindOf(op))];
        if (op.outputs.empty()) continue;  // It only asserts something.
        char sources = 0;
        for (const TensorId input : op.inputs) {
            if (op.type != "type_as" || input == op.inputs[0]) sources = static_cast<char>(sources | sources_[input]);
            ++firstReader_[input.value];
        }
        if (kind == Kind::Embedding) sources = fromInput;  // Rows for positions are activations too.
        for (const TensorId output : op.outputs) sources_[output] = sources;
    }
    std::partial_sum(firstReader_.begin(), firstReader_.end(), firstReader_.begin());
    readers_.resize(firstReader_.back());
    for (OpId id{graph.ops.count() - 1}; id; --id.value) {
        if (graph.ops[id].outputs.empty()) continue;
        for (const TensorId input : graph.ops[id].inputs) readers_[--firstReader_[input.value]] = id;
    }
}

std::span<const OpId> AxisFollower::readersOf(TensorId tensor) const {
    return {readers_.data() + firstReader_[tensor.value], readers_.data() + firstReader_[tensor.value + 1]};
}

std::int64_t AxisFollower::extentOf(const Axis& axis) const {
    return graph_.tensors[axis.tensor].shape[axis.dim].exported / axis.outer;
}

int AxisFollower::dataOfLinear(OpId op) const {
    using enum Kind;
    const Kind kind = kinds_[op];
    if (kind != Linear && kind != Product && kind != BiasedProduct && kind != Grouped) return -1;
    const int data = kind == BiasedProduct ? 1 : 0;
    const std::vector<TensorId>& inputs = graph_.ops[op].inputs;
    const bool fits = data + 1 < std::ssize(inputs) && !graph_.tensors[inputs[data]].shape.empty();
    return fits && !isWeight(inputs[data]) && isWeight(inputs[data + 1]) ? data : -1;
}

bool AxisFollower::onlyReshapes(OpId id) const {
    const Op& op = graph_.ops[id];
    if (op.inputs.empty() || op.outputs.size() != 1) return false;
    if (op.type != "slice") return kinds_[id] == Kind::Reshaping;
    return std::ranges::equal(graph_.tensors[op.inputs[0]].shape, graph_.tensors[op.outputs[0]].shape, {},
                              &Size::exported, &Size::exported);
}

void AxisFollower::visit(const Axis& axis, Reach& reach) {
    if (std::exchange(seenIn_[axis.tensor], search_) != search_) reach.axes.push_back(axis);
}

void AxisFollower::classify(OpId id, int slot, int label, bool passedOn, Reach& reach) const {
    const int data = dataOfLinear(id);
    const Kind kind = kinds_[id];
    const bool isOutput = slot >= std::ssize(graph_.ops[id].inputs);
    const bool multiplies = kind == Kind::Attention || kind == Kind::Product || kind == Kind::BiasedProduct;
    if (data >= 0) {
        if (label == summedLabel && slot == data) reach.rows.push_back(id);
        if (label == 0 && isOutput) reach.columns.push_back(id);
    } else if (multiplies && isOutput && label > 1 && label < summedLabel && !isWeight(graph_.ops[id].outputs[0])) {
        reach.attentions.push_back(id);
    } else {
        reach.mixed |= !(passedOn || isOutput) || kind == Kind::Embedding || (kind == Kind::Normalising && label == 0);
    }
}

void AxisFollower::cross(OpId id, int slot, const Axis& axis, Reach& reach) {
    const Kind kind = kinds_[id];
    const Operands operands(graph_, graph_.ops[id], kind);
    if (kind == Kind::Unrelated) {
        reach.mixed = true;
        return;
    }
    if (kind == Kind::Reshaping) {
        if (const std::optional<Axis> other = operands.reshaped(slot, axis)) visit(*other, reach);
        return;
    }
    const int label = operands.label(slot, axis.dim);
    const std::int64_t size = operands.size(slot, axis.dim);
    const bool anySize = kind == Kind::Resizing || kind == Kind::Attention;
    bool passedOn = false;
    for (int other = 0; other < operands.count() && label != noLabel; ++other) {
        for (int dim = 0; dim < operands.rank(other) && other != slot; ++dim) {
            const std::int64_t length = operands.size(other, dim);
            if (!(length == size || (anySize && length > 1 && length % axis.outer == 0))) continue;
            if (operands.label(other, dim) != label) continue;
            visit({operands.tensor(other), dim, axis.outer}, reach);
            passedOn |= operands.isOutput(other);
        }
    }
    classify(id, slot, label, passedOn, reach);
}

Reach AxisFollower::follow(Axis seed) {
    ++search_;
    Reach reach;
    visit(seed, reach);
    for (std::size_t next = 0; next < reach.axes.size(); ++next) {
        const Axis axis = reach.axes[next];
        const Tensor& tensor = graph_.tensors[axis.tensor];
        reach.external |= tensor.role == TensorRole::Input || std::ranges::count(graph_.outputs, axis.tensor) > 0;
        const auto slotIn = [&](const std::vector<TensorId>& list) {
            return static_cast<int>(std::ranges::find(list, axis.tensor) - list.begin());
        };
        if (tensor.producer) {
            const Op& op = graph_.ops[tensor.producer];
            if (!op.inputs.empty())
                cross(tensor.producer, static_cast<int>(op.inputs.size()) + slotIn(op.outputs), axis, reach);
        }
        for (const OpId reader : readersOf(axis.tensor)) cross(reader, slotIn(graph_.ops[reader].inputs), axis, reach);
    }
    return reach;
}

}  // namespace tidemark
