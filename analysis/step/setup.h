#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "analysis/graph/size.h"
#include "analysis/step/device.h"

namespace tidemark {

enum class Mode : std::uint8_t { Train, Inference };
enum class Optimizer : std::uint8_t { None, Sgd, SgdMomentum, AdamW, AdamWForLoop, AdamWFused, Adam8Bit, Adafactor };
enum class Precision : std::uint8_t { AsExported, AutocastBf16, AutocastFp16, Bf16, Bf16Master };
enum class FrozenWeights : std::uint8_t { AsTrained, Int8, Int4, Int4Nested };
/// The type of the weights that are not quantised, in a model where some are.
enum class OtherWeights : std::uint8_t { Float32, AsTrained };
/// What the training loop does with the tensors that a model returns beside its loss.
enum class Outputs : std::uint8_t { Held, Dropped };
enum class UpdateTime : std::uint8_t { AfterBackward, InBackward };
/// How PyTorch's CUDA caching allocator takes memory from the device.
enum class Segments : std::uint8_t { Fixed, Expandable };
enum class Sharding : std::uint8_t { None, Ddp, Zero1, Zero2, Zero3 };
/// The library that carries out the sharding.
enum class Sharder : std::uint8_t { Fsdp2, Fsdp1, DeepSpeed };
enum class Clipping : std::uint8_t { Off, TotalNorm };
/// Hand-written kernels that take the place of several operators.
enum class FusedKernel : std::uint8_t { RmsNorm, Rope, SwiGlu, CrossEntropy, LinearCrossEntropy };
/// What may be in the host's memory. Weights take their gradients and the optimizer along.
enum class Offload : std::uint8_t { Activations, Optimizer, Weights };
/// The framework that runs the loop.
enum class Recipe : std::uint8_t { Plain, Trainer, Accelerate, DeepSpeed, Torchtitan, Megatron };
/// What `torch.compile` is given: each repeated layer on its own, or the model.
enum class Compile : std::uint8_t { None, Layers, Model };
/// How the ranks that share a sequence bring it together for attention.
enum class ContextExchange : std::uint8_t { Ring, AllToAll };
/// What tensor parallelism splits besides the matrix products.
enum class TensorSplit : std::uint8_t { SequenceAndLoss, Sequence, Loss, Nothing };
enum class PipelineSchedule : std::uint8_t { OneForwardOneBackward, GPipe, Interleaved };

inline constexpr int mostLossChunks = 1024;

/// How the model is run.
struct Setup {
    Device device;
    Mode mode = Mode::Train;
    Optimizer optimizer = Optimizer::AdamW;
    Precision precision = Precision::AsExported;
    int accumulate = 1;                        ///< Micro-batches per update.
    std::map<std::string, std::int64_t> dims;  ///< By a symbol's label or name.
    std::map<std::string, Shape> inputs;       ///< By an input's name.
    std::vector<std::string> freeze;           ///< Regular expressions searched for in parameter paths.
    FrozenWeights frozenWeights = FrozenWeights::AsTrained;
    Sharding sharding = Sharding::None;
    int ranks = 1;
    /// Runs a language model's head and loss on this many chunks of tokens; 0 leaves them whole. To the user it is an
    /// element of the plan, but it changes the step's kernels.
    int lossChunks = 0;
    Outputs outputs = Outputs::Held;
    UpdateTime updateTime = UpdateTime::AfterBackward;
    Segments segments = Segments::Fixed;
    /// Choosing one also sets other fields: see `adoptRecipe`. By itself it stands for the habits that have no option.
    Recipe recipe = Recipe::Plain;
    Sharder sharder = Sharder::Fsdp2;
    Clipping clipping = Clipping::Off;
    OtherWeights otherWeights = OtherWeights::Float32;
    std::set<FusedKernel> fusedKernels;
    std::set<Offload> offload;
    Bytes hostMemory = 0;  ///< What one device may take of it; 0 for no limit.
    Compile compile = Compile::None;

    // The ranks that these three leave over are data-parallel.
    int tensorParallel = 1;
    int contextParallel = 1;
    int pipelineParallel = 1;
    int expertParallel = 1;  ///< Among the data-parallel ranks.
    int replicas = 1;        ///< Hybrid sharding: groups of ranks that each hold all the shards.
    TensorSplit tensorSplit = TensorSplit::SequenceAndLoss;
    ContextExchange contextExchange = ContextExchange::Ring;
    double expertImbalance = 1;  ///< The tokens of the fullest rank's experts, over the mean.
    PipelineSchedule pipelineSchedule = PipelineSchedule::OneForwardOneBackward;
    int stagesPerRank = 2;         ///< When interleaved.
    std::vector<int> stageLayers;  ///< Of each stage; empty for an even split.
    int stage = 0;                 ///< The pipeline rank to show, from 1; 0 for the fullest.
    int cardsPerNode = 8;
    double networkBytesPerSecond = 0;  ///< Of one card to other nodes, one way; 0 for what is usual with the device.

    int dataParallel() const { return ranks / (tensorParallel * contextParallel * pipelineParallel); }
    bool operator==(const Setup&) const = default;
};

/// One value of a setting, with its name on the command line and its label in the window.
template <class Enum>
struct Choice {
    Enum value;
    std::string_view name;
    std::string_view label;
};

/// Defined for each enumeration above.
template <class Enum>
std::span<const Choice<Enum>> choicesOf();

template <class Enum>
const Choice<Enum>& choiceOf(Enum value) {
    return choicesOf<Enum>()[static_cast<std::size_t>(value)];
}

template <class Enum>
std::vector<std::string> namesOf(const std::set<Enum>& values) {
    std::vector<std::string> names;
    names.reserve(values.size());
    for (const Enum value : values) names.emplace_back(choiceOf(value).name);
    return names;
}

/// One sentence for the headline: "Leaves out data loading and other programs on the device."
std::string whatIsLeftOut(const Setup& setup);

}  // namespace tidemark
