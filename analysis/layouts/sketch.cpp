#include "analysis/layouts/sketch.h"

#include <algorithm>
#include <cmath>

#include "analysis/layouts/layout.h"
#include "analysis/parallel/cluster.h"
#include "analysis/step/framework.h"

namespace tidemark {
namespace {

class Sketcher {
public:
    Sketcher(const ModelOutline& model, const Setup& setup, std::int64_t microBatch)
        : model_(model),
          setup_(setup),
          layout_(layoutOf(setup, microBatch)),
          samples_(static_cast<double>(microBatch) / model.batch),
          layers_(std::max(1, model.layers)),
          ofRank_(std::ceil(layers_ / layout_.pipeline) / layers_),
          ofTokens_(samples_ / (layout_.tensor * layout_.context)),
          ofModel_(1.0 / (layout_.tensor * layout_.pipeline)),
          held_(ofModel_ * (1 - model.ofExperts + model.ofExperts / layout_.expert)) {}

    Sketch within(double room) const {
        const double savedAll = inFlight() * ofRank_ * ofTokens_ * model_.saved;
        const double savedLean =
            ofTokens_ * (inFlight() * ofRank_ * layers_ * model_.boundary + model_.saved / layers_);
        const double rest = stateBytes() + gatheredBytes() + ofTokens_ * model_.savedOutside / layout_.pipeline;
        const double recomputed = std::clamp((rest + savedAll - room) / std::max(1.0, savedAll - savedLean), 0.0, 1.0);
        return {stateBytes(), rest + std::min(savedAll, savedLean), secondsWith(recomputed)};
    }

private:
    /// Micro-batches on the first rank.
    double inFlight() const {
        if (layout_.pipeline == 1) return 1;
        if (setup_.pipelineSchedule == PipelineSchedule::GPipe) return layout_.microBatches;
        const double warmUp = layout_.stagesPerRank > 1 ? (layout_.pipeline - 1.0) / layout_.stagesPerRank : 0;
        return std::min<double>(layout_.microBatches, layout_.pipeline + warmUp);
    }

    double stateBytes() const {
        if (setup_.offload.contains(Offload::Weights)) return 0;
        const double shard = ofModel_ * layout_.replicas / (layout_.data() * layout_.context);
        const auto share = [&](std::initializer_list<Sharding> sharded) {
            return std::ranges::count(sharded, layout_.sharding) > 0 ? shard : held_;
        };
        using enum Sharding;
        const double weights = model_.weights * share({Zero3});
        if (updatesOnHost(setup_)) return weights;
        return weights + model_.gradients * share({Zero2, Zero3}) + model_.optimizer * share({Zero1, Zero2, Zero3});
    }

    double gatheredBytes() const {
        constexpr double layersAtOnce = 2;
        if (layout_.sharding != Sharding::Zero3) return 0;
        return held_ * (model_.weights + model_.gradients) *
               (layout_.pipeline > 1 ? 1 : std::min(1.0, layersAtOnce / layers_));
    }

    double price(Collective collective, Group group, double bytes) const {
        return priceCollective(setup_, collective, group, static_cast<Bytes>(bytes)).seconds;
    }

    /// In one layer's forward pass.
    double exchangeSeconds() const {
        constexpr double expertsOfToken = 4;
        const double stream = ofTokens_ * model_.boundary;
        double seconds = 2 * price(Collective::AllReduce, Group::Tensor, stream * layout_.tensor) +
                         price(Collective::AllToAll, Group::Context, stream);
        if (layout_.expert > 1) seconds += 2 * price(Collective::AllToAll, Group::Expert, expertsOfToken * stream);
        return seconds;
    }

    /// To gather or scatter so many of the model's bytes, a layer at a time.
    double shardSeconds(double bytes) const {
        const double units = layers_ * ofRank_, dense = ofModel_ * (1 - model_.ofExperts);
        return units * (price(Collective::AllGather, Group::Data, bytes * dense / units) +
                        price(Collective::AllGather, Group::ExpertData, bytes * (held_ - dense) / units));
    }

    double secondsWith(double recomputed) const {
        constexpr double exposedShare = 0.5;
        const double layerWork = model_.forward * (1 + recomputed) + model_.backward;
        double each = ofTokens_ * (ofRank_ * layerWork + model_.outside / std::min(2, layout_.pipeline)) +
                      (2 + recomputed) * ofRank_ * layers_ * exchangeSeconds();
        each += model_.launches * ofRank_ * (1 + recomputed / 3);
        each = std::max(each, model_.host * ofRank_);
        const bool gathers = layout_.sharding == Sharding::Zero3 && layout_.pipeline == 1;
        const double sync = shardSeconds(2 * model_.weights + model_.gradients);
        if (gathers) each = std::max(each, sync) + sync / layers_;
        each += 2 * layout_.stagesPerRank * price(Collective::Send, Group::Pipeline, ofTokens_ * model_.boundary);
        const double shards =
            layout_.sharding == Sharding::Ddp ? 1 : layout_.data() * layout_.context / layout_.replicas;
        return each * (layout_.microBatches + (layout_.pipeline - 1.0) / layout_.stagesPerRank) +
               (gathers ? 0 : exposedShare * sync) + model_.update * held_ / shards +
               exposedShare * price(Collective::AllReduce, Group::Replica, model_.gradients * held_ / shards);
    }

    const ModelOutline& model_;
    const Setup& setup_;
    ParallelLayout layout_;
    double samples_, layers_;
    double ofRank_;    ///< The busiest rank's share of the layers.
    double ofTokens_;  ///< One rank's share of the outline's activations and work, within its layers.
    double ofModel_;   ///< One rank's share of the parameters before sharding, if experts are not spread.
    double held_;      ///< And as they are.
};

}  // namespace

ModelOutline::ModelOutline(const Baseline& whole, std::int64_t samples, double expertShare)
    : batch(static_cast<double>(samples)), ofExperts(expertShare) {
    const Step& step = whole.step();
    double largestTemporary = 0;
    for (const Storage& storage : step.storages) {
        const auto bytes = static_cast<double>(storage.bytes);
        if (storage.role == StorageRole::Weight) weights += bytes;
        if (storage.role == StorageRole::OptimizerState) optimizer += bytes;
    }
    gradients = std::max(0.0, static_cast<double>(step.modelStateBytes) - weights - optimizer);
    std::set<StorageId> counted;
    const auto addWork = [&](Range kernels, double& seconds) {
        for (int kernel = kernels.begin; kernel < kernels.end; ++kernel) {
            const double launch = std::min(step.kernels[kernel].seconds, step.setup.device.launchSeconds);
            launches += launch;
            seconds += step.kernels[kernel].seconds - launch;
        }
    };
    for (const Stage& stage : whole.stages()) {
        for (int save = stage.saves.begin; save < stage.saves.end; ++save) {
            const Storage& storage = step.storages[step.saves[save].storage];
            if (storage.role != StorageRole::Activation || !counted.insert(step.saves[save].storage).second) continue;
            (stage.isBlock ? saved : savedOutside) += static_cast<double>(storage.bytes);
            if (!stage.isBlock) largestTemporary = std::max(largestTemporary, static_cast<double>(storage.bytes));
        }
        addWork(stage.kernels, stage.isBlock ? forward : outside);
        addWork(stage.backward, stage.isBlock ? backward : outside);
        if (!stage.isBlock) continue;
        ++layers;
        Bytes largest = 0;
        for (const StorageId input : step.calls[stage.members.front()].inputs)
            largest = std::max(largest, step.storages[input].bytes);
        boundary += (static_cast<double>(largest) - boundary) / layers;
    }
    savedOutside += largestTemporary;
    for (int kernel = step.update.begin; kernel < step.update.end; ++kernel) update += step.kernels[kernel].seconds;
    host = step.setup.device.dispatchSeconds * (step.forward.size() + step.backward.size());
}

Sketch sketchOf(const ModelOutline& model, const Setup& setup, std::int64_t microBatch, Bytes room) {
    return Sketcher(model, setup, microBatch).within(static_cast<double>(room));
}

}  // namespace tidemark
