#include "analysis/layouts/frameworks.h"

#include <algorithm>

// As of torchtitan 0.2.2, Megatron Core 0.19 and DeepSpeed 0.19.
namespace tidemark {
namespace {

bool splitsTensorsBy(const Setup& setup, std::initializer_list<TensorSplit> splits) {
    return setup.tensorParallel == 1 || std::ranges::count(splits, setup.tensorSplit) > 0;
}

const char* whyNotTorchtitan(const Setup& setup) {
    const bool splitsModel = setup.tensorParallel * setup.pipelineParallel > 1;
    if (setup.sharding == Sharding::Zero1 || setup.sharding == Sharding::Zero2)
        return "torchtitan has no ZeRO 1 or 2, only DDP and FSDP";
    if (setup.sharding == Sharding::Ddp && setup.dataParallel() != setup.ranks)
        return "torchtitan combines only FSDP with other parallelism";
    if (splitsModel && setup.dataParallel() * setup.contextParallel == setup.replicas &&
        setup.precision == Precision::Bf16Master)
        return "torchtitan mixes precision through FSDP, which needs two data- or context-parallel ranks to shard over";
    if (!splitsTensorsBy(setup, {TensorSplit::SequenceAndLoss, TensorSplit::Sequence}))
        return "torchtitan's tensor parallelism always splits the sequence";
    if (setup.contextParallel > 1 && setup.contextExchange != ContextExchange::Ring)
        return "torchtitan's context parallelism is a ring";
    if (setup.sharding != Sharding::Zero3 && setup.precision == Precision::Bf16Master)
        return "torchtitan has master weights only under FSDP, and otherwise uses autocast";
    return "";
}

const char* whyNotMegatron(const Setup& setup) {
    if (setup.sharding == Sharding::Zero2 || setup.sharding == Sharding::Zero3)
        return "Megatron-LM's distributed optimizer is ZeRO 1, and its own FSDP is not modelled";
    if (!splitsTensorsBy(setup, {TensorSplit::SequenceAndLoss, TensorSplit::Loss}))
        return "Megatron-LM's tensor parallelism always splits the loss";
    if (setup.expertParallel > 1 && !splitsTensorsBy(setup, {TensorSplit::SequenceAndLoss}))
        return "Megatron-LM needs sequence parallelism to split experts' tensors";
    if (setup.pipelineParallel == 1) return "";
    if (setup.pipelineSchedule == PipelineSchedule::GPipe) return "Megatron-LM has no GPipe schedule";
    if (setup.pipelineSchedule == PipelineSchedule::Interleaved && setup.accumulate % setup.pipelineParallel != 0)
        return "Megatron-LM interleaves only if the micro-batches are a multiple of the pipeline's ranks";
    return "";
}

const char* whyNotDeepSpeed(const Setup& setup) {
    if (setup.pipelineParallel > 1) return "a DeepSpeed pipeline needs the model rewritten as a PipelineModule";
    if (setup.contextParallel * setup.expertParallel > 1)
        return "DeepSpeed's context and expert parallelism are not modelled";
    if (!splitsTensorsBy(setup, {TensorSplit::Nothing}))
        return "DeepSpeed's AutoTP splits neither the sequence nor the loss";
    if (setup.replicas > 1) return "DeepSpeed's hybrid sharding, MiCS, needs its own initialisation in the code";
    return "";
}

const char* whyNotAccelerate(const Setup& setup) {
    if (setup.pipelineParallel * setup.expertParallel > 1) return "Accelerate trains with no pipeline or split experts";
    if (setup.dataParallel() != setup.ranks && (setup.sharder != Sharder::Fsdp2 || setup.sharding != Sharding::Zero3))
        return "Accelerate combines only FSDP2 with other parallelism";
    if (setup.sharding == Sharding::Zero1 && setup.sharder != Sharder::DeepSpeed)
        return "Accelerate has ZeRO 1 only through DeepSpeed";
    return "";
}

}  // namespace

std::string whyNotLayOut(Recipe recipe, const Setup& setup) {
    if (recipe == Recipe::Plain) return "";
    if (recipe == Recipe::Torchtitan) return setup.ranks > 1 ? whyNotTorchtitan(setup) : "";
    if (recipe == Recipe::Megatron) return whyNotMegatron(setup);
    return recipe == Recipe::DeepSpeed ? whyNotDeepSpeed(setup) : whyNotAccelerate(setup);
}

}  // namespace tidemark
