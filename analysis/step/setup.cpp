#include "analysis/step/setup.h"

#include <fmt/format.h>

namespace tidemark {

template <>
std::span<const Choice<Mode>> choicesOf() {
    static constexpr Choice<Mode> all[]{{Mode::Train, "train", "Training"},
                                        {Mode::Inference, "inference", "Inference"}};
    return all;
}

template <>
std::span<const Choice<Optimizer>> choicesOf() {
    static constexpr Choice<Optimizer> all[]{
        {Optimizer::None, "none", "No optimizer"},
        {Optimizer::Sgd, "sgd", "SGD"},
        {Optimizer::SgdMomentum, "sgd-momentum", "SGD with momentum"},
        {Optimizer::AdamW, "adamw", "AdamW"},
        {Optimizer::AdamWForLoop, "adamw-for-loop", "AdamW, for-loop"},
        {Optimizer::AdamWFused, "adamw-fused", "AdamW, fused"},
        {Optimizer::Adam8Bit, "adamw-8bit", "8-bit AdamW"},
        {Optimizer::Adafactor, "adafactor", "Adafactor"},
    };
    return all;
}

template <>
std::span<const Choice<Precision>> choicesOf() {
    static constexpr Choice<Precision> all[]{
        {Precision::AsExported, "as-exported", "As exported"},
        {Precision::AutocastBf16, "autocast-bf16", "bf16 autocast"},
        {Precision::AutocastFp16, "autocast-fp16", "fp16 autocast"},
        {Precision::Bf16, "bf16", "Pure bf16"},
        {Precision::Bf16Master, "bf16-master", "bf16 (fp32 masters)"},
    };
    return all;
}

template <>
std::span<const Choice<FrozenWeights>> choicesOf() {
    static constexpr Choice<FrozenWeights> all[]{
        {FrozenWeights::AsTrained, "as-trained", "As trained"},
        {FrozenWeights::Int8, "8bit", "8-bit"},
        {FrozenWeights::Int4, "4bit", "4-bit"},
        {FrozenWeights::Int4Nested, "4bit-double", "4-bit, double-quantised"},
    };
    return all;
}

template <>
std::span<const Choice<Outputs>> choicesOf() {
    static constexpr Choice<Outputs> all[]{{Outputs::Held, "held", "Held"}, {Outputs::Dropped, "dropped", "Dropped"}};
    return all;
}

template <>
std::span<const Choice<UpdateTime>> choicesOf() {
    static constexpr Choice<UpdateTime> all[]{{UpdateTime::AfterBackward, "after-backward", "After backward"},
                                              {UpdateTime::InBackward, "in-backward", "In backward"}};
    return all;
}

template <>
std::span<const Choice<Segments>> choicesOf() {
    static constexpr Choice<Segments> all[]{{Segments::Fixed, "default", "Default"},
                                            {Segments::Expandable, "expandable", "Expandable"}};
    return all;
}

template <>
std::span<const Choice<Sharding>> choicesOf() {
    static constexpr Choice<Sharding> all[]{
        {Sharding::None, "none", "One device"},      {Sharding::Ddp, "ddp", "DDP"},
        {Sharding::Zero1, "zero1", "ZeRO 1"},        {Sharding::Zero2, "zero2", "ZeRO 2"},
        {Sharding::Zero3, "zero3", "ZeRO 3 / FSDP"},
    };
    return all;
}

template <>
std::span<const Choice<OtherWeights>> choicesOf() {
    static constexpr Choice<OtherWeights> all[]{{OtherWeights::Float32, "float32", "Float32"},
                                                {OtherWeights::AsTrained, "as-trained", "As trained"}};
    return all;
}

template <>
std::span<const Choice<Sharder>> choicesOf() {
    static constexpr Choice<Sharder> all[]{{Sharder::Fsdp2, "fsdp2", "FSDP2"},
                                           {Sharder::Fsdp1, "fsdp1", "FSDP1"},
                                           {Sharder::DeepSpeed, "deepspeed", "DeepSpeed"}};
    return all;
}

template <>
std::span<const Choice<Clipping>> choicesOf() {
    static constexpr Choice<Clipping> all[]{{Clipping::Off, "off", "Off"},
                                            {Clipping::TotalNorm, "norm", "By total norm"}};
    return all;
}

template <>
std::span<const Choice<FusedKernel>> choicesOf() {
    static constexpr Choice<FusedKernel> all[]{
        {FusedKernel::RmsNorm, "rms-norm", "RMSNorm"},
        {FusedKernel::Rope, "rope", "RoPE"},
        {FusedKernel::SwiGlu, "swiglu", "SwiGLU"},
        {FusedKernel::CrossEntropy, "cross-entropy", "Cross-entropy"},
        {FusedKernel::LinearCrossEntropy, "linear-cross-entropy", "Linear cross-entropy"}};
    return all;
}

template <>
std::span<const Choice<Recipe>> choicesOf() {
    static constexpr Choice<Recipe> all[]{
        {Recipe::Plain, "plain", "Plain PyTorch"},        {Recipe::Trainer, "trainer", "HF Trainer"},
        {Recipe::Accelerate, "accelerate", "Accelerate"}, {Recipe::DeepSpeed, "deepspeed", "DeepSpeed"},
        {Recipe::Torchtitan, "torchtitan", "torchtitan"}, {Recipe::Megatron, "megatron", "Megatron-LM"}};
    return all;
}

template <>
std::span<const Choice<Offload>> choicesOf() {
    static constexpr Choice<Offload> all[]{{Offload::Activations, "activations", "Activations"},
                                           {Offload::Optimizer, "optimizer", "Optimizer"},
                                           {Offload::Weights, "weights", "Weights"}};
    return all;
}

template <>
std::span<const Choice<Compile>> choicesOf() {
    static constexpr Choice<Compile> all[]{{Compile::None, "none", "Eager"},
                                           {Compile::Layers, "layers", "Each layer"},
                                           {Compile::Model, "model", "Whole model"}};
    return all;
}

template <>
std::span<const Choice<ContextExchange>> choicesOf() {
    static constexpr Choice<ContextExchange> all[]{{ContextExchange::Ring, "ring", "Ring"},
                                                   {ContextExchange::AllToAll, "all-to-all", "All-to-all"}};
    return all;
}

template <>
std::span<const Choice<TensorSplit>> choicesOf() {
    static constexpr Choice<TensorSplit> all[]{{TensorSplit::SequenceAndLoss, "sequence-and-loss", "Sequence and loss"},
                                               {TensorSplit::Sequence, "sequence", "Sequence"},
                                               {TensorSplit::Loss, "loss", "Loss"},
                                               {TensorSplit::Nothing, "none", "Nothing"}};
    return all;
}

template <>
std::span<const Choice<PipelineSchedule>> choicesOf() {
    static constexpr Choice<PipelineSchedule> all[]{{PipelineSchedule::OneForwardOneBackward, "1f1b", "1F1B"},
                                                    {PipelineSchedule::GPipe, "gpipe", "GPipe"},
                                                    {PipelineSchedule::Interleaved, "interleaved", "Interleaved 1F1B"}};
    return all;
}

std::string whatIsLeftOut(const Setup& setup) {
    std::vector<std::string_view> parts{"data loading"};
    if (setup.precision == Precision::AutocastFp16) parts.emplace_back("loss scaling");
    if (setup.ranks > 1) parts.emplace_back("the communication library's buffers");
    return fmt::format("Leaves out {} and other programs on the device.", fmt::join(parts, ", "));
}

double Device::flopsPerSecond(DType dtype) const {
    const auto found = matrixFlopsPerSecond.find(dtype);
    return found != matrixFlopsPerSecond.end() ? found->second : matrixFlopsPerSecond.at(DType::Float32);
}

}  // namespace tidemark
