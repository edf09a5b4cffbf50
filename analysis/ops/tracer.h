#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "analysis/graph/layout.h"
#include "analysis/step/step.h"

namespace tidemark {

/// A tensor of the imitated PyTorch: a layout over a storage, without data.
struct Var : Layout {
    StorageId storage;
    Var* base = nullptr;  ///< What it is a view of.
    bool requiresGrad = false;
    bool isLeaf = false;        ///< A parameter or input: its gradient is kept.
    Var* grad = nullptr;        ///< The sum so far, during backward.
    int pendingUses = 0;        ///< Backward nodes that have yet to add to `grad`.
    int lastHeld = -1;          ///< The last kernel during which forward code refers to it, and so keeps its history.
    Var* rowIndices = nullptr;  ///< Makes it a sparse gradient, of which the layout has only these rows.
};

using Value = Var*;  ///< Null stands for an absent tensor.
using Values = std::vector<Value>;

inline bool needsGrad(const Var* value) {
    return value != nullptr && value->requiresGrad;
}

/// How the types differ from the export's.
struct Numerics {
    std::optional<DType> converted;  ///< What the model and its inputs were converted to.
    std::optional<DType> autocast;   ///< Around the model and its loss.

    /// The type of a tensor that was exported as `exported`.
    DType stored(DType exported) const {
        return converted && (exported == DType::Float32 || isHalf(exported)) ? *converted : exported;
    }
};

class Tracer;

/// One autograd node being recorded. If no input needs a gradient, all of this does nothing.
class Node {
public:
    explicit operator bool() const { return index_ >= 0; }

    /// Call it before the kernel for inputs and after it for results, as autograd does: early stopping depends on it.
    void save(Value value) const;
    void save(const Values& values) const;
    /// For tensors set as attributes of a Python node: no plan frees them, and they last until backward has ended.
    void keep(const Values& values) const;

    /// `rule` maps the result's gradient to those of the inputs, null where none is needed. Gives back `output`.
    Value backward(Value output, std::function<Values(Value)> rule) const;
    /// For several results; the gradient of one that nothing used is null.
    void backward(const Values& outputs, std::function<Values(const Values&)> rule) const;

private:
    friend class Tracer;
    Node(Tracer* tracer, int index) : tracer_(tracer), index_(index) {}

    Tracer* tracer_;
    int index_;
};

/// Imitates eager PyTorch on tensors without data, writing down kernels, storages and saves in a Step.
class Tracer {
public:
    explicit Tracer(Step& step) : step_(step) {}

    const Step& step() const { return step_; }
    bool onCuda() const { return step_.setup.device.backend == Backend::Cuda; }
    int now() const { return static_cast<int>(step_.kernels.size()); }

    Phase phase = Phase::Forward;
    OpId op;
    bool gradEnabled = true;
    Numerics numerics;
    bool sparseGradients = true;   ///< Otherwise a table that asks for them gets dense ones.
    Table<OpId, int> graphOf;      ///< Under torch.compile: each operator's graph, or -1.
    bool channelsLast = false;     ///< Whether the compiler lays out convolutions so.
    Value compiledMask = nullptr;  ///< The attention mask that a model builds only when it is compiled.

    int graphAt(OpId id) const { return id && id.value < graphOf.count() ? graphOf[id] : -1; }
    bool isCompiled() const { return graphAt(op) >= 0; }

    /// A tensor that is there before the step and after it.
    Value resident(Layout layout, StorageRole role);

    Value launch(const Work& work, const Values& reads, Layout output);
    Values launchMany(const Work& work, const Values& reads, std::vector<Layout> outputs);
    /// A kernel that changes `target`. The result is a new Value, as it has a new history.
    Value overwrite(const Work& work, Value target, const Values& reads = {});

    /// The same storage under another layout.
    Value view(Value of, Shape shape, Shape strides);
    /// The same, but not known to autograd as a view, nor connected to it.
    Value untracked(Value of, Shape shape, Shape strides);

    Value detach(Value of) { return untracked(of, of->shape, of->strides); }

    /// Something other than a kernel refers to the value until the latest kernel is done.
    void hold(Value value);
    void hold(const Values& values);

    /// In a backward formula: what was made since the last statement lasts until now.
    void endStatement();

    /// Adds a sentence to the step's assumptions, once.
    void assume(std::string_view sentence);
    /// The latest kernel does its arithmetic in another type than its result has.
    void computesIn(DType dtype) {
        if (!step_.kernels.empty()) step_.kernels.back().computed = dtype;
    }
    /// No plan may single out the kernels from `first` to the latest.
    void makeOpaque(int first);

    Node node(Values inputs);

    /// As `torch.utils.checkpoint`: holds only `saved`, and runs `body` again in backward, as redone kernels.
    Value checkpoint(const Values& inputs, const Values& saved, const std::function<Value(const Values&)>& body);

    using Code = std::function<Values()>;
    struct Saved {
        Value value;
        bool forProduct;  ///< It is an operand of a matrix product.
    };
    /// Runs `code` on a tape of its own, which is then dropped. Lists what autograd saved.
    Values runAside(const Code& code, std::vector<Saved>& saved);
    /// Runs `code` on a tape of its own, and that tape backward from its results' `gradients`, which may be null.
    /// Gives the gradients of `inputs`, which must have no history.
    Values differentiateAside(const Values& inputs, const Code& code, const Values& gradients);
    /// Runs `code` as a traced graph does, which frees every tensor at its last use and sums no gradient in place.
    Values asGraph(const Code& code);
    /// Runs `code` without its kernels, for results that were stored before: they are taken to lie in `store`.
    Values recall(Value store, const Code& code);

    /// Runs backward from scalar losses. `onGradient` takes each leaf and its complete gradient. Throws
    /// InputError if it needs tensors that an earlier backward pass, which did not retain them, has freed.
    void differentiate(const Values& losses, bool retains,
                       const std::function<void(Value leaf, Value gradient)>& onGradient);

    /// After `differentiate`, if that runs: says how long the nodes that it did not reach hold their saves.
    void settleUnusedSaves();
    /// The storages that such nodes hold for as long as `value` lives.
    std::vector<StorageId> unusedSavesBehind(Value value) const;

    /// Whether nothing else in the running backward pass refers to this gradient's storage.
    bool soleOwner(Value gradient) const;

private:
    friend class Node;

    struct Recorded {
        OpId op;
        Values inputs;
        Values outputs;
        std::vector<int> saves;
        std::function<Values(const Values&)> rule;
        bool reached = false;
        bool freed = false;  ///< Whether its saves are gone.
    };

    Value allocate(Layout layout, StorageRole role, int creator);
    bool isFunctionalised(const Work& work, const Var& target) const;
    Value replace(Work work, Value target, Values reads);
    void addKernel(const Work& work, const Values& reads, const Values& outputs, Value written);
    void runNode(Recorded& node, const std::function<void(Value, Value)>& onGradient);
    Values record(const Code& code);
    Value conform(Value gradient, const Var& input);
    void accumulate(Value input, Value gradient);

    Step& step_;
    std::deque<Var> vars_;
    std::vector<Recorded> tape_;
    Table<StorageId, int> gradientReferences_;
    Table<StorageId, Value> firstVars_;
    bool aside_ = false;  ///< The tape is not the step's own, and records in any phase.
    bool inGraph_ = false;
    Value recalledFrom_ = nullptr;
    std::vector<std::pair<Value, int>>* savedAside_ = nullptr;  ///< Each with the kernel that follows.
    Values kept_;
    StorageId statementStart_;
};

}  // namespace tidemark
