#include "analysis/advice/changes.h"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/advice/fit.h"

namespace tidemark {
namespace {

template <class Enum>
Change choosing(Enum Setup::*field, Enum value, std::string title, std::string caveat, Price price) {
    return {std::move(title), std::move(caveat), price, [=](Setup& setup) { setup.*field = value; }};
}

void addOptimizerChanges(const Setup& setup, std::vector<Change>& changes) {
    const Optimizer now = setup.optimizer;
    const auto offer = [&](Optimizer optimizer, std::string title, std::string caveat, Price price) {
        changes.push_back(choosing(&Setup::optimizer, optimizer, std::move(title), std::move(caveat), price));
    };
    if (now < Optimizer::AdamW || now == Optimizer::Adafactor) return;
    if (now < Optimizer::AdamWFused) offer(Optimizer::AdamWFused, "Fused AdamW", "changes rounding", Price::Rounding);
    if (now < Optimizer::Adam8Bit)
        offer(Optimizer::Adam8Bit, "8-bit AdamW", "quantises the optimizer's state", Price::Numerics);
    offer(Optimizer::Adafactor, "Adafactor", "is another optimizer", Price::Numerics);
}

void addPrecisionChanges(const Step& step, std::vector<Change>& changes) {
    const Setup& setup = step.setup;
    const auto offer = [&](Precision precision, std::string caveat, Price price) {
        changes.push_back(
            choosing(&Setup::precision, precision, std::string(choiceOf(precision).label), std::move(caveat), price));
    };
    if (setup.precision == Precision::AsExported) offer(Precision::AutocastBf16, "computes in bf16", Price::Rounding);
    if (setup.precision < Precision::Bf16 && setup.mode == Mode::Train)
        offer(Precision::Bf16Master, "computes in bf16", Price::Rounding);
    if (setup.precision != Precision::Bf16) offer(Precision::Bf16, "rounds the weights to bf16", Price::Numerics);
    for (const FrozenWeights format : {FrozenWeights::Int8, FrozenWeights::Int4}) {
        if (format <= setup.frozenWeights) continue;
        changes.push_back(choosing(&Setup::frozenWeights, format,
                                   fmt::format("{} frozen weights", choiceOf(format).label), "quantises the weights",
                                   Price::Numerics));
    }
}

void addShardingChanges(const Setup& setup, std::vector<Change>& changes) {
    constexpr int oneMachine = 8;
    const auto offer = [&](Sharding sharding, int ranks) {
        const bool more = ranks > setup.ranks;
        changes.push_back({fmt::format("{} on {} devices", choiceOf(sharding).label, ranks),
                           more ? "needs more devices, and multiplies the samples per update" : "",
                           more ? Price::Hardware : Price::Nothing, [=](Setup& changed) {
                               changed.sharding = sharding;
                               changed.ranks = ranks;
                           }});
    };
    for (const Sharding sharding : {Sharding::Zero1, Sharding::Zero2, Sharding::Zero3}) {
        if (setup.ranks > 1 && sharding > setup.sharding) offer(sharding, setup.ranks);
    }
    offer(Sharding::Zero3, std::max(oneMachine, 2 * setup.ranks));
}

}  // namespace

std::vector<Change> changesFor(const Step& step) {
    constexpr int usualChunks = 8;
    const Setup& setup = step.setup;
    std::vector<Change> changes;
    if (setup.mode == Mode::Train) {
        addOptimizerChanges(setup, changes);
        const int chunks = std::max(usualChunks, 4 * setup.lossChunks);
        changes.push_back(choosing(&Setup::lossChunks, chunks, fmt::format("Loss in {} chunks", chunks),
                                   "changes rounding", Price::Rounding));
    }
    addPrecisionChanges(step, changes);
    addShardingChanges(setup, changes);
    std::ranges::stable_sort(changes, {}, &Change::price);
    return changes;
}

std::vector<Change> microBatchChangesFor(const Step& step) {
    constexpr std::int64_t mostMicroBatches = 4096;
    const std::vector<FreeSize> sizes = freeSizesOf(step);
    if (step.backward.empty() || sizes.empty() || sizes.front().label != "batch") return {};
    const FreeSize& batch = sizes.front();
    const bool normalizes = std::ranges::count(step.kernels, "batch_norm", &Kernel::family) > 0;
    std::vector<Change> changes;
    for (int parts = 2; parts <= std::min(batch.value / batch.min, mostMicroBatches / step.setup.accumulate); ++parts) {
        if (batch.value % parts != 0) continue;
        Setup smaller = withSize(step, batch.label, batch.value / parts);
        smaller.accumulate *= parts;
        changes.push_back({fmt::format("{} micro-batches of {}", smaller.accumulate, batch.value / parts),
                           normalizes ? "changes BatchNorm's statistics" : "changes rounding",
                           normalizes ? Price::Numerics : Price::Rounding, [smaller](Setup& setup) {
                               setup.dims = smaller.dims;
                               setup.inputs = smaller.inputs;
                               setup.accumulate = smaller.accumulate;
                           }});
    }
    return changes;
}

}  // namespace tidemark
