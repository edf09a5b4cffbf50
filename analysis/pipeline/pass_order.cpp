#include "analysis/pipeline/pass_order.h"

#include "analysis/memory/step_time.h"
#include "analysis/pipeline/layers.h"
#include "analysis/support/error.h"

namespace tidemark {
namespace {

using PassList = std::vector<PipelineRun::Pass>;

/// An interleaved rank takes this many micro-batches through one stage before it turns to its next. 0 if the
/// micro-batches make no equal rounds.
int interleavedRound(int microBatches, int ranks) {
    const int rounds = std::max(1, microBatches / ranks);
    return microBatches % rounds == 0 ? microBatches / rounds : 0;
}

/// Some forward passes to fill the pipeline, then one of each direction in turn, then the backward ones that are left.
PassList passesOfRank(const Setup& setup, int rank) {
    const int ranks = setup.pipelineParallel;
    const int own = stageCountOf(setup) / ranks;
    const int total = microBatchesOf(setup) * own;
    int round = 1;
    int filling = ranks - 1 - rank;
    if (setup.pipelineSchedule == PipelineSchedule::Interleaved) {
        round = interleavedRound(microBatchesOf(setup), ranks);
        filling = (own - 1) * round + 2 * filling;
    }
    if (setup.pipelineSchedule == PipelineSchedule::GPipe) filling = total;
    PassList passes;
    const auto add = [&](Phase phase, int index) {
        const int turn = index / round % own;
        const int stage = rank + ranks * (phase == Phase::Forward ? turn : own - 1 - turn);
        passes.push_back({stage, index / (round * own) * round + index % round, phase});
    };
    for (int index = 0; index < total + filling; ++index) {
        if (index < total) add(Phase::Forward, index);
        if (index >= filling && setup.mode == Mode::Train) add(Phase::Backward, index - filling);
    }
    return passes;
}

bool exceedsCrowd(const PipelineRun::Crowd& a, const PipelineRun::Crowd& b) {
    return a.stage == b.stage && a.phase == b.phase && a.withGradients >= b.withGradients &&
           a.sentBytes >= b.sentBytes && std::ranges::equal(a.others, b.others, std::greater_equal<>());
}

/// PyTorch's 1F1B refers to the last gradient that it sent. Its other schedules wait for all sends when the step ends.
Bytes sentAfterBackward(const Setup& setup, const PipelineRun& pipeline, const PipelineRun::Crowd& before) {
    if (!pipeline.ofPyTorch) return 0;
    const Bytes gradient = pipeline.stages[before.stage].receivedBytes;
    if (setup.pipelineSchedule == PipelineSchedule::OneForwardOneBackward) return gradient;
    const bool isLast = before.stage + 1 == std::ssize(pipeline.stages);
    constexpr Bytes most = Bytes{1} << 58;
    return std::min(most, before.sentBytes + gradient + (isLast ? 0 : pipeline.stages[before.stage + 1].receivedBytes));
}

void addCrowds(const Setup& setup, const PassList& passes, PipelineRun& pipeline) {
    const int own = pipeline.stagesPerRank();
    std::vector<PipelineRun::Crowd> fullest;
    std::vector<int> inFlight(own, 0);
    PipelineRun::Crowd crowd;
    for (const PipelineRun::Pass& pass : passes) {
        const int turn = pass.stage / pipeline.ranks;
        if (pass.phase == Phase::Forward) ++inFlight[turn];
        crowd.stage = pass.stage;
        crowd.phase = pass.phase;
        crowd.others = inFlight;
        for (int earlier = 0; earlier <= turn; ++earlier) --crowd.others[earlier];
        if (std::ranges::none_of(fullest, [&](const auto& other) { return exceedsCrowd(other, crowd); })) {
            std::erase_if(fullest, [&](const auto& other) { return exceedsCrowd(crowd, other); });
            fullest.push_back(crowd);
        }
        if (pass.phase == Phase::Forward) continue;
        --inFlight[turn];
        crowd.sentBytes = sentAfterBackward(setup, pipeline, crowd);
        crowd.withGradients = std::max(crowd.withGradients, own - turn);
    }
    std::ranges::move(fullest, std::back_inserter(pipeline.crowds));
}

}  // namespace

void checkMicroBatches(const Setup& setup) {
    constexpr int mostForwardPasses = 1 << 18;
    const int microBatches = microBatchesOf(setup);
    const int ranks = setup.pipelineParallel;
    if (const int most = mostForwardPasses / stageCountOf(setup); microBatches > most)
        refuse("a pipeline of {} stages can have at most {} micro-batches", stageCountOf(setup), most);
    if (setup.pipelineSchedule == PipelineSchedule::Interleaved && interleavedRound(microBatches, ranks) == 0) {
        const int below = microBatches / ranks * ranks;
        refuse(
            "an interleaved pipeline of {} ranks runs its micro-batches in equal rounds, and {} make none: the "
            "nearest multiple is --accumulate {} or {}",
            ranks, microBatches, below, below + ranks);
    }
}

void orderPasses(const Setup& setup, PipelineRun& pipeline) {
    std::vector<PassList> ofRanks;
    for (int rank = 0; rank < pipeline.ranks; ++rank)
        addCrowds(setup, ofRanks.emplace_back(passesOfRank(setup, rank)), pipeline);

    // Each micro-batch goes forward through all stages and then back, so its number of passes says where it is.
    const int stages = static_cast<int>(pipeline.stages.size());
    std::vector<int> passed(microBatchesOf(setup), 0);
    std::vector<std::size_t> next(ofRanks.size(), 0);
    for (bool advanced = true; advanced;) {
        advanced = false;
        for (std::size_t rank = 0; rank < ofRanks.size(); ++rank) {
            for (; next[rank] < ofRanks[rank].size(); ++next[rank]) {
                const PipelineRun::Pass& pass = ofRanks[rank][next[rank]];
                const int place = pass.phase == Phase::Forward ? pass.stage : 2 * stages - 1 - pass.stage;
                if (passed[pass.microBatch] != place) break;
                ++passed[pass.microBatch];
                pipeline.passes.push_back(pass);
                advanced = true;
            }
        }
    }
}

}  // namespace tidemark
