#include "analysis/passes/update.h"

#include <algorithm>
#include <utility>

#include "analysis/ops/primitives.h"
#include "analysis/ops/value_lists.h"
#include "analysis/parallel/sharding.h"

namespace tidemark {
namespace {

class GroupUpdate {
public:
    GroupUpdate(Step& step, Tracer& tracer, const UpdateRule& rule, Updater::State& state, const Values& parameters)
        : step_(step), t_(tracer), rule_(rule), state_(state), parameters_(parameters) {
        const bool sharded = rule.shards > 1 || rule.masters == Masters::Shards;
        for (Value parameter : parameters) {
            const int shards = shardCountOf(step.setup, step.storages[parameter->storage]);
            weights_.push_back(sharded ? shardOf(parameter, shards) : parameter);
            grads_.push_back(sharded ? shardOf(parameter->grad, shards) : parameter->grad);
        }
    }

    /// As `clip_grad_norm_`, which scales even where the norm is small enough.
    void clip() {
        const auto count = static_cast<std::int64_t>(grads_.size());
        Value norms = t_.launch({"_foreach_norm"}, grads_, contiguousLayout({count}, DType::Float32));
        inPlace("_foreach_mul_", grads_,
                {t_.launch({"linalg_vector_norm"}, {norms}, contiguousLayout({}, DType::Float32))});
    }

    void run() {
        const Values stored = weights_;
        const bool master = rule_.masters == Masters::Copies;
        if (master) {
            const Values narrow = rule_.flattens ? temporaries("cat", grads_) : grads_;
            weights_ = state([](const Var& weight) { return contiguousLayout(weight.shape, DType::Float32); });
            if (!rule_.hasWideGradients) t_.hold(std::exchange(grads_, temporaries("_foreach_copy", narrow)));
        }
        if (parameters_.front()->grad->rowIndices != nullptr) {
            updateSparse();
        } else {
            updateDense();
        }
        t_.hold(grads_);
        if (master) inPlace("_foreach_copy_", stored, weights_);
    }

private:
    void updateDense() {
        switch (rule_.optimizer) {
            case Optimizer::None:
                break;
            case Optimizer::Sgd:
                inPlace("_foreach_add_", weights_, grads_);
                break;
            case Optimizer::SgdMomentum:
                momentum();
                break;
            case Optimizer::AdamW:
                adamForEach();
                break;
            case Optimizer::AdamWForLoop:
                adamForLoop();
                break;
            case Optimizer::AdamWFused:
                inPlace("_fused_adamw_", joined({weights_, moment(), moment()}), grads_);
                break;
            case Optimizer::Adam8Bit:
                adam8Bit();
                break;
            case Optimizer::Adafactor:
                adafactor();
                break;
        }
        if (countsStepsOnDevice()) state([](const Var&) { return contiguousLayout({}, DType::Float32); });
    }

    /// On CUDA the counters stay on the host, unless the update is fused.
    bool countsStepsOnDevice() const {
        using enum Optimizer;
        const Optimizer optimizer = rule_.optimizer;
        if (optimizer == AdamWFused) return true;
        return !t_.onCuda() && (optimizer == AdamW || optimizer == AdamWForLoop || optimizer == Adafactor);
    }

    /// Only SGD and SparseAdam take sparse gradients, and they touch only their rows.
    void updateSparse() {
        if (rule_.optimizer == Optimizer::SgdMomentum) {
            t_.assume(
                "The momentum of a sparse gradient grows with each step; it is counted at the size of its table.");
            moment();
        } else if (rule_.optimizer != Optimizer::Sgd) {
            t_.assume("Tables with sparse gradients are taken to be updated by SparseAdam.");
            return sparseAdam();
        }
        for (std::size_t i = 0; i < weights_.size(); ++i) inPlace("add_", {rowsOf(weights_[i], i)}, {grads_[i]});
    }

    /// Rows that occur twice would be merged, but which do depends on the data.
    void sparseAdam() {
        const Values mean = moment();
        const Values square = moment();
        Values variables(5, nullptr);
        for (std::size_t i = 0; i < weights_.size(); ++i) {
            const Layout rows = *rowsOf(weights_[i], i);
            const auto bind = [&](std::size_t variable, Value value) {
                t_.hold(variables);  // Those of the previous table last until they are rebound.
                return variables[variable] = value;
            };
            Value merged = bind(0, launchSparse(t_, "_coalesce", {grads_[i]}, rows, rows.size(0)));
            std::size_t next = 1;
            for (Value state : {rowsOf(mean[i], i), rowsOf(square[i], i)}) {
                Value old = bind(next++, t_.launch({"sparse_mask"}, {state, merged}, rows));
                inPlace("add_", {state}, {bind(next++, t_.launch({"sub"}, {merged, old}, rows))});
            }
            inPlace("add_", {rowsOf(weights_[i], i)}, {t_.launch({"mul"}, {variables[2], variables[4]}, rows)});
            t_.hold(variables);
        }
    }

    /// The part of a table, or of its state, that the gradient of parameter `i` has rows for.
    Value rowsOf(Value table, std::size_t i) { return t_.view(table, parameters_[i]->grad->shape, table->strides); }

    Value shardOf(Value whole, int shards) {
        const Shape shape = shardShape(whole->shape, shards);
        Value shard = t_.untracked(whole, shape, contiguousLayout(shape, whole->dtype).strides);
        if (rule_.masters == Masters::Shards) shard->dtype = DType::Float32;
        return shard;
    }

    Values state(const std::function<Layout(const Var&)>& layoutFor) {
        Values made;
        for (std::size_t i = 0; i < weights_.size(); ++i) {
            const StorageId parameter = parameters_[i]->storage;
            Value& held = state_[{parameter, statesAsked_}];
            if (held == nullptr) held = t_.resident(layoutFor(*weights_[i]), StorageRole::OptimizerState);
            step_.storages[held->storage].tensor = step_.storages[parameter].tensor;
            made.push_back(held);
        }
        ++statesAsked_;
        return made;
    }

    Values moment() {
        return state([](const Var& weight) { return contiguousLayout(weight.shape, weight.dtype); });
    }

    /// One kernel that makes a tensor like each gradient, of its weight's type.
    Values temporaries(std::string_view kernel, const Values& reads) {
        std::vector<Layout> layouts;
        for (std::size_t i = 0; i < weights_.size(); ++i)
            layouts.push_back(contiguousLayout(grads_[i]->shape, weights_[i]->dtype));
        return t_.launchMany({kernel}, reads, std::move(layouts));
    }

    /// Listing the targets twice counts their reading and their writing.
    void inPlace(std::string_view kernel, const Values& targets, const Values& reads = {}) {
        t_.launchMany({kernel}, joined({targets, targets, reads}), {});
    }

    void momentum() {
        const Values velocity = moment();
        inPlace("_foreach_mul_", velocity);
        inPlace("_foreach_add_", velocity, grads_);
        inPlace("_foreach_add_", weights_, velocity);
    }

    void adamForEach() {
        const Values mean = moment();
        const Values square = moment();
        inPlace("_foreach_mul_", weights_);
        inPlace("_foreach_lerp_", mean, grads_);
        inPlace("_foreach_mul_", square);
        inPlace("_foreach_addcmul_", square, grads_);
        const Values root = temporaries("_foreach_sqrt", square);
        inPlace("_foreach_div_", root);
        inPlace("_foreach_add_", root);
        inPlace("_foreach_addcdiv_", weights_, joined({mean, root}));
    }

    void adamForLoop() {
        const Values mean = moment();
        const Values square = moment();
        Value previous = nullptr;
        for (std::size_t i = 0; i < weights_.size(); ++i) {
            inPlace("mul_", {weights_[i]});
            inPlace("lerp_", {mean[i]}, {grads_[i]});
            inPlace("mul_", {square[i]});
            inPlace("addcmul_", {square[i]}, {grads_[i]});
            Value denominator = t_.launch({"div"}, {t_.launch({"sqrt"}, {square[i]}, *square[i])}, *square[i]);
            inPlace("add_", {denominator});
            t_.hold(previous);  // The loop's variable is rebound only now.
            inPlace("addcdiv_", {weights_[i]}, {mean[i], denominator});
            previous = denominator;
        }
    }

    /// As bitsandbytes: a byte an element and a float32 scale a block, but float32 for small tensors.
    void adam8Bit() {
        constexpr std::int64_t smallest = 4096;
        constexpr std::int64_t block = 256;
        std::set<const Var*> wide;
        for (std::size_t i = 0; i < weights_.size(); ++i) {
            if (rule_.wideState.contains(parameters_[i]->storage)) wide.insert(weights_[i]);
        }
        const auto quantised = [&](const Var& weight) {
            const std::int64_t count = weight.elements();
            return contiguousLayout(
                {count < smallest || wide.contains(&weight) ? 4 * count : count + 4 * ((count + block - 1) / block)},
                DType::UInt8);
        };
        inPlace("optimizer_update_8bit_blockwise", joined({weights_, state(quantised), state(quantised)}), grads_);
    }

    /// A row and a column of variances for each matrix, multiplied out one parameter at a time: PyTorch's default.
    void adafactor() {
        const Values variances = state([](const Var& weight) {
            if (weight.rank() < 2 || weight.elements() == 0) return contiguousLayout(weight.shape, weight.dtype);
            return contiguousLayout({weight.elements() / weight.size(-1) + weight.elements() / weight.size(-2)},
                                    weight.dtype);
        });
        Value previous = nullptr;
        for (std::size_t i = 0; i < weights_.size(); ++i) {
            for (Value read : {weights_[i], grads_[i], grads_[i]}) t_.launchMany({"norm"}, {read}, {});
            inPlace("lerp_", {variances[i]});
            Value estimate =
                t_.launch({"mm"}, {variances[i]}, contiguousLayout(weights_[i]->shape, weights_[i]->dtype));
            for (const std::string_view kernel : {"div_", "clamp_", "rsqrt_"}) inPlace(kernel, {estimate});
            t_.hold(previous);  // The loop's variable is rebound only now.
            inPlace("mul_", {estimate}, {grads_[i]});
            t_.launchMany({"norm"}, {estimate}, {});
            inPlace("add_", {weights_[i]}, {estimate});
            previous = estimate;
        }
    }

    Step& step_;
    Tracer& t_;
    const UpdateRule& rule_;
    Updater::State& state_;
    int statesAsked_ = 0;
    const Values& parameters_;
    Values weights_, grads_;
};

std::vector<Values> groupsOf(const Values& parameters, const UpdateRule& rule) {
    std::vector<Values> groups;
    std::int64_t filled = 0;
    for (Value parameter : parameters) {
        if (groups.empty() || (rule.groupElements > 0 && filled >= rule.groupElements)) {
            groups.emplace_back();
            filled = 0;
        }
        groups.back().push_back(parameter);
        filled += parameter->elements() / rule.shards;
    }
    return groups;
}

}  // namespace

void Updater::update(const Values& parameters) {
    if (rule_.optimizer == Optimizer::None) return;
    const Phase phase = std::exchange(t_.phase, Phase::Update);
    const OpId op = std::exchange(t_.op, {});
    Values dense, sparse;
    std::ranges::partition_copy(parameters, std::back_inserter(dense), std::back_inserter(sparse),
                                [](Value parameter) { return parameter->grad->rowIndices == nullptr; });
    if (rule_.clips && !dense.empty()) GroupUpdate(step_, t_, rule_, state_, dense).clip();
    for (const Values* kind : {&dense, &sparse}) {
        for (const Values& group : groupsOf(*kind, rule_)) GroupUpdate(step_, t_, rule_, state_, group).run();
    }
    t_.phase = phase;
    t_.op = op;
}

}  // namespace tidemark
