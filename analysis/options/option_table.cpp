#include "analysis/options/option_table.h"

#include <fmt/format.h>

#include "analysis/options/cluster_options.h"
#include "analysis/options/framework_options.h"
#include "analysis/options/placement_options.h"
#include "analysis/step/sizes.h"
#include "analysis/support/error.h"
#include "analysis/support/text.h"

namespace tidemark {
namespace {

using Control = SetupOption::Control;

SetupOption modeEntry() {
    return choiceOption(&Setup::mode,
                        {.name = "mode",
                         .label = "Mode",
                         .alwaysStored = true,
                         .aliases = {{{"eval", "evaluation", "infer", "predict", "no-grad"}, "inference"}},
                         .phrase = [](const Setup& setup) { return squeezed(choiceOf(setup.mode).label); }});
}

SetupOption optimizerEntry() {
    using enum Optimizer;
    const std::vector<ChoiceAdvice<Optimizer>> offers{
        {{AdamW, AdamWForLoop}, AdamWFused, "Fused AdamW", "changes rounding", Price::Rounding},
        {{AdamW, AdamWForLoop, AdamWFused},
         Adam8Bit,
         "8-bit AdamW",
         "quantises the optimizer's state",
         Price::Numerics},
        {{AdamW, AdamWForLoop, AdamWFused, Adam8Bit}, Adafactor, "Adafactor", "is another optimizer", Price::Numerics}};
    return choiceOption(
        &Setup::optimizer,
        {.name = "optimizer",
         .label = "Optimizer",
         .control = Control::Main,
         .trainingOnly = true,
         .alwaysStored = true,
         // Adam holds and allocates exactly what AdamW does.
         .aliases = {{{"adam", "adam-foreach", "adamw-foreach", "adamw-torch"}, "adamw"},
                     {{"adam-for-loop"}, "adamw-for-loop"},
                     {{"adam-fused", "fused-adam", "fused-adamw", "adamw-torch-fused"}, "adamw-fused"},
                     {{"adam-8bit", "8bit-adam", "adamw-bnb-8bit"}, "adamw-8bit"},
                     {{"momentum", "sgdm"}, "sgd-momentum"}},
         .phrase =
             [](const Setup& setup) {
                 return std::string(setup.optimizer == None ? "no optimizer" : choiceOf(setup.optimizer).label);
             },
         .changes = offering(&Setup::optimizer, offers)});
}

SetupOption precisionEntry() {
    using enum Precision;
    const std::vector<ChoiceAdvice<Precision>> offers{
        {{AsExported}, AutocastBf16, "bf16 autocast", "computes in bf16", Price::Rounding},
        {{AsExported, AutocastBf16, AutocastFp16},
         Bf16Master,
         "bf16 (fp32 masters)",
         "computes in bf16",
         Price::Rounding,
         true},
        {{AsExported, AutocastBf16, AutocastFp16, Bf16Master},
         Bf16,
         "Pure bf16",
         "rounds the weights to bf16",
         Price::Numerics}};
    const std::vector<std::string> full{"fp32", "f32", "float32", "torch.float32", "float", "32", "32-true", "full"};
    const auto check = [full](const Graph& graph, const std::string& typed) {
        if (std::ranges::count(full, bareName(typed), bareName) == 0) return;
        for (const Tensor& tensor : graph.tensors) {
            if (tensor.role == TensorRole::Parameter && isFloating(tensor.dtype) && tensor.dtype != DType::Float32)
                refuse("'{}' needs a model that was exported in float32, and this one has {} weights", typed,
                       nameOf(tensor.dtype));
        }
    };
    return choiceOption(
        &Setup::precision,
        {.name = "precision",
         .label = "Precision",
         .control = Control::Main,
         .alwaysStored = true,
         .aliases =
             {{full, "as-exported"},
              {{"bfloat16", "torch.bfloat16", "bf16-true"}, "bf16"},
              {{"autocast-bfloat16", "bf16-mixed", "mixed-bf16", "amp-bf16", "bf16-amp"}, "autocast-bf16"},
              {{"autocast-float16", "fp16-mixed", "mixed-fp16", "16-mixed", "amp-fp16", "fp16-amp"}, "autocast-fp16"},
              {{"bfloat16-master", "bf16 with fp32 master weights"}, "bf16-master"},
              {{"fp16", "f16", "float16", "torch.float16", "half", "16"},
               "",
               "write autocast-fp16 for mixed precision, or bf16 for 16-bit weights, which take the same memory"},
              {{"amp", "autocast", "mixed"}, "", "write autocast-bf16 or autocast-fp16"}},
         .phrase =
             [](const Setup& setup) {
                 return std::string(setup.precision == AsExported ? "" : choiceOf(setup.precision).label);
             },
         .changes = offering(&Setup::precision, offers),
         .check = check});
}

std::pair<std::string, std::string> nameAndValue(const std::string& text, std::string_view example) {
    const std::size_t equals = text.rfind('=');
    if (equals == std::string::npos || equals == 0) refuse("'{}' is not of the form {}", text, example);
    return {squeezed(text.substr(0, equals)), squeezed(text.substr(equals + 1))};
}

/// "8x1024", "8 × 1k"
Shape parseShape(std::string text) {
    constexpr std::string_view times = "×";
    for (std::size_t at = text.find(times); at != std::string::npos; at = text.find(times))
        text.replace(at, times.size(), "x");
    Shape shape;
    for (std::size_t from = 0; from <= text.size();) {
        const std::size_t end = std::min(text.find_first_of("x*", from), text.size());
        shape.push_back(parseCount(text.substr(from, end - from), largestSize));
        from = end + 1;
    }
    return shape;
}

/// A text for each entry of a map or list.
template <class Entries, class Text>
SetupOption::Values textsOf(const Entries& entries, Text text) {
    SetupOption::Values texts;
    for (const auto& entry : entries) texts.push_back(text(entry));
    return texts;
}

std::string listed(const SetupOption::Values& texts) {
    return fmt::to_string(fmt::join(texts, ", "));
}

SetupOption dimEntry() {
    return {.name = "dim",
            .help = "Bind a symbolic size, such as batch=8 or sequence=4k",
            .valueName = "NAME=N",
            .control = Control::Own,
            .repeatable = true,
            .ofOneModel = true,
            .phrase =
                [](const Setup& setup) {
                    return listed(
                        textsOf(setup.dims, [](auto& dim) { return fmt::format("{} {}", dim.first, dim.second); }));
                },
            .read =
                [](Setup& setup, const std::string& text) {
                    const auto [name, value] = nameAndValue(text, "batch=8");
                    setup.dims[name] = parseCount(value, largestSize);
                },
            .write =
                [](const Setup& setup) {
                    return textsOf(setup.dims, [](auto& dim) { return fmt::format("{}={}", dim.first, dim.second); });
                },
            .reset = resetting(&Setup::dims)};
}

SetupOption inputEntry() {
    return {.name = "input",
            .help = "Bind the symbolic sizes of an input",
            .valueName = "NAME=8x1024",
            .control = Control::Own,
            .repeatable = true,
            .ofOneModel = true,
            .phrase =
                [](const Setup& setup) {
                    return listed(textsOf(setup.inputs,
                                          [](auto& input) { return input.first + ' ' + formatShape(input.second); }));
                },
            .read =
                [](Setup& setup, const std::string& text) {
                    const auto [name, sizes] = nameAndValue(text, "input_ids=8x1024");
                    setup.inputs[name] = parseShape(sizes);
                },
            .write =
                [](const Setup& setup) {
                    return textsOf(setup.inputs, [](auto& input) {
                        return fmt::format("{}={}", input.first, fmt::join(input.second, "x"));
                    });
                },
            .reset = resetting(&Setup::inputs)};
}

SetupOption accumulateEntry() {
    return countOption(&Setup::accumulate, 1'000'000,
                       {.name = "accumulate",
                        .label = "Accumulate",
                        .help = "Micro-batches per update",
                        .alwaysStored = true,
                        .phrase = [](const Setup& setup) {
                            return setup.accumulate > 1 ? fmt::format("{} micro-batches", setup.accumulate) : "";
                        }});
}

SetupOption freezeEntry() {
    return {.name = "freeze",
            .label = "Freeze",
            .help = R"(Freeze the parameters whose path matches a regular expression, such as layers\.[0-7]\.)",
            .valueName = "REGEX",
            .repeatable = true,
            .ofOneModel = true,
            .phrase =
                [](const Setup& setup) {
                    return listed(textsOf(setup.freeze, [](auto& pattern) { return "frozen " + pattern; }));
                },
            .read = [](Setup& setup, const std::string& text) { setup.freeze.push_back(text); },
            .write = [](const Setup& setup) { return setup.freeze; },
            .reset = resetting(&Setup::freeze)};
}

SetupOption frozenWeightsEntry() {
    using enum FrozenWeights;
    const std::vector<ChoiceAdvice<FrozenWeights>> offers{
        {{AsTrained}, Int8, "8-bit frozen weights", "quantises the weights", Price::Numerics},
        {{AsTrained, Int8}, Int4, "4-bit frozen weights", "quantises the weights", Price::Numerics},
        {{Int4}, Int4Nested, "Double quantisation", "quantises the weights' scales", Price::Numerics}};
    return choiceOption(&Setup::frozenWeights, {.name = "frozen-weights",
                                                .label = "Frozen weights",
                                                .ofOneModel = true,
                                                .alwaysStored = true,
                                                .aliases = {{{"none", "off"}, "as-trained"},
                                                            {{"8", "int8"}, "8bit"},
                                                            {{"4", "int4", "nf4", "fp4", "qlora"}, "4bit"}},
                                                .phrase =
                                                    [](const Setup& setup) {
                                                        return setup.frozenWeights == AsTrained
                                                                   ? ""
                                                                   : fmt::format("{} frozen weights",
                                                                                 choiceOf(setup.frozenWeights).label);
                                                    },
                                                .changes = offering(&Setup::frozenWeights, offers)});
}

SetupOption otherWeightsEntry() {
    const auto changes = [](const Setup& setup) -> std::vector<Change> {
        if (setup.frozenWeights == FrozenWeights::AsTrained || setup.otherWeights != OtherWeights::Float32) return {};
        return {{"No prepare_model_for_kbit_training", "computes norms and sums in 16 bits", Price::Rounding,
                 [](Setup& changed) { changed.otherWeights = OtherWeights::AsTrained; }}};
    };
    const auto phrase = [](const Setup& setup) {
        const bool shows =
            setup.frozenWeights != FrozenWeights::AsTrained && setup.otherWeights != OtherWeights::Float32;
        return shows ? "other weights as trained" : "";
    };
    return choiceOption(&Setup::otherWeights,
                        {.name = "other-weights",
                         .label = "Other weights",
                         .help = "Beside quantised weights. PEFT's prepare_model_for_kbit_training makes them float32",
                         .trainingOnly = true,
                         .phrase = phrase,
                         .changes = changes});
}

SetupOption shardEntry() {
    using enum Sharding;
    const auto changes = [](const Setup& setup) {
        constexpr int oneMachine = 8;
        std::vector<Change> all;
        const auto offer = [&](Sharding sharding, int ranks) {
            const bool more = ranks > setup.ranks;
            all.push_back({fmt::format("{} on {} devices", choiceOf(sharding).label, ranks),
                           more ? "needs more devices, and multiplies the samples per update" : "",
                           more ? Price::Hardware : Price::Nothing, [=](Setup& changed) {
                               changed.sharding = sharding;
                               changed.ranks = ranks;
                           }});
        };
        bool further = false;
        for (const Sharding stage : {Ddp, Zero1, Zero2, Zero3}) {
            if (further) offer(stage, setup.ranks);
            further = further || stage == setup.sharding;
        }
        offer(Zero3, std::max(oneMachine, 2 * setup.ranks));
        return all;
    };
    return choiceOption(
        &Setup::sharding,
        {.name = "shard",
         .label = "Sharding",
         .control = Control::Split,
         .alwaysStored = true,
         .aliases = {{{"off"}, "none"},
                     {{"data-parallel", "no-shard", "zero0"}, "ddp"},
                     {{"stage1", "zero-stage1", "deepspeed-stage1"}, "zero1"},
                     {{"stage2", "zero-stage2", "deepspeed-stage2", "shard-grad-op"}, "zero2"},
                     {{"stage3", "zero-stage3", "deepspeed-stage3", "fsdp", "fsdp2", "full-shard", "fully-shard"},
                      "zero3"},
                     {{"zero", "deepspeed"}, "", "write the stage: zero1, zero2 or zero3"}},
         .phrase =
             [](const Setup& setup) {
                 return setup.sharding == None ? ""
                                               : fmt::format("{} on {}", choiceOf(setup.sharding).label, setup.ranks);
             },
         .changes = changes});
}

SetupOption ranksEntry() {
    return countOption(&Setup::ranks, 1'000'000,
                       {.name = "ranks",
                        .label = "Devices",
                        .help = "Devices that share the work, by DDP unless sharded otherwise",
                        .control = Control::Cluster,
                        .alwaysStored = true});
}

SetupOption lossChunksEntry() {
    const auto changes = [](const Setup& setup) {
        constexpr int usualChunks = 8;
        const int chunks = std::max(usualChunks, 4 * setup.lossChunks);
        return std::vector<Change>{{fmt::format("Loss in {} chunks", chunks), "changes rounding", Price::Rounding,
                                    [chunks](Setup& changed) { changed.lossChunks = chunks; }}};
    };
    return countOption(&Setup::lossChunks, mostLossChunks,
                       {.name = "loss-chunks",
                        .label = "Loss chunks",
                        .help = "Run a language model's head and loss in chunks of tokens, which changes rounding",
                        .trainingOnly = true,
                        .ofOneModel = true,
                        .phrase =
                            [](const Setup& setup) {
                                return setup.lossChunks > 0 ? fmt::format("loss in {} chunks", setup.lossChunks) : "";
                            },
                        .changes = changes});
}

SetupOption outputsEntry() {
    using enum Outputs;
    const std::vector<ChoiceAdvice<Outputs>> offers{{{Held}, Dropped, "Keep only the loss of the model's outputs"}};
    return choiceOption(&Setup::outputs,
                        {.name = "outputs",
                         .label = "Outputs",
                         .help = "What the loop does, until backward ends, with what a model returns beside its loss",
                         .trainingOnly = true,
                         .phrase = [](const Setup& setup) { return setup.outputs == Held ? "" : "outputs dropped"; },
                         .changes = offering(&Setup::outputs, offers)});
}

SetupOption updateEntry() {
    const auto changes = [](const Setup& setup) -> std::vector<Change> {
        if (setup.updateTime == UpdateTime::InBackward) return {};
        return {{.title = "Update in backward",
                 .caveat = "rules out clipping by the gradients' total norm",
                 .price = Price::Numerics,
                 .make =
                     [](Setup& changed) {
                         changed.updateTime = UpdateTime::InBackward;
                         changed.clipping = Clipping::Off;
                     },
                 .combines = Change::Combines::AsLastResort}};
    };
    return choiceOption(
        &Setup::updateTime,
        {.name = "update",
         .label = "Update",
         .help = "When the optimizer runs. In backward, each gradient is used and freed at once",
         .trainingOnly = true,
         .phrase =
             [](const Setup& setup) { return setup.updateTime == UpdateTime::InBackward ? "update in backward" : ""; },
         .changes = changes});
}

SetupOption clipEntry() {
    return choiceOption(&Setup::clipping, {.name = "clip",
                                           .label = "Clipping",
                                           .help = "Of the gradients before the update, as by clip_grad_norm_",
                                           .trainingOnly = true,
                                           .aliases = {{{"none", "no"}, "off"}, {{"on", "yes", "total-norm"}, "norm"}},
                                           .phrase = [](const Setup& setup) {
                                               return setup.clipping == Clipping::Off ? "" : "clipping";
                                           }});
}

SetupOption allocatorEntry() {
    using enum Segments;
    const std::vector<ChoiceAdvice<Segments>> offers{{{Fixed}, Expandable, "Expandable segments"}};
    return choiceOption(
        &Setup::segments,
        {.name = "allocator",
         .label = "Allocator",
         .help = "PyTorch's CUDA allocator. Expandable is PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
         .aliases = {{{"expandable-segments", "expandable_segments:True"}, "expandable"}},
         .phrase = [](const Setup& setup) { return setup.segments == Fixed ? "" : "expandable segments"; },
         .changes = offering(&Setup::segments, offers)});
}

}  // namespace

const std::vector<SetupOption>& setupOptions() {
    static const std::vector<SetupOption> options{
        modeEntry(),
        recipeEntry(),
        optimizerEntry(),
        precisionEntry(),
        dimEntry(),
        inputEntry(),
        accumulateEntry(),
        freezeEntry(),
        frozenWeightsEntry(),
        otherWeightsEntry(),
        compileEntry(),
        kernelsEntry(),
        lossChunksEntry(),
        shardEntry(),
        ranksEntry(),
        sharderEntry(),
        outputsEntry(),
        clipEntry(),
        updateEntry(),
        allocatorEntry(),
        offloadEntry(),
        hostMemoryEntry(),
        // The cluster.
        tensorParallelEntry(),
        tensorSplitEntry(),
        contextParallelEntry(),
        contextExchangeEntry(),
        expertParallelEntry(),
        expertImbalanceEntry(),
        pipelineEntry(),
        pipelineScheduleEntry(),
        stagesPerRankEntry(),
        stageLayersEntry(),
        stageEntry(),
        replicasEntry(),
        cardsPerNodeEntry(),
        networkEntry(),
    };
    return options;
}

bool isAsRecipeSets(const SetupOption& option, const Setup& setup) {
    const std::string_view value = settingOf(setup.recipe, option.name);
    return !value.empty() && option.write(setup).front() == value;
}

std::string describe(const Setup& setup) {
    std::string text = setup.device.label;
    for (const SetupOption& option : setupOptions()) {
        if (!option.phrase || !option.appliesTo(setup)) continue;
        if (option.control != Control::Main && isAsRecipeSets(option, setup)) continue;
        if (const std::string phrase = option.phrase(setup); !phrase.empty()) text += ", " + phrase;
    }
    return text;
}

Setup forAnotherModel(Setup setup) {
    for (const SetupOption& option : setupOptions()) {
        if (option.ofOneModel) option.reset(setup);
    }
    return setup;
}

}  // namespace tidemark
