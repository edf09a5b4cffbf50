#include "analysis/options/framework_options.h"

#include <fmt/format.h>

#include "analysis/options/option_table.h"
#include "analysis/step/framework.h"
#include "analysis/support/text.h"

namespace tidemark {
namespace {

struct RecipeSetting {
    Recipe recipe;
    std::string_view option, value;
};

// docs/setups.md has the source of each.
constexpr RecipeSetting recipeSettings[]{
    {Recipe::Trainer, "optimizer", "adamw-fused"},
    {Recipe::Trainer, "clip", "norm"},
    {Recipe::Trainer, "outputs", "dropped"},
    {Recipe::Trainer, "sharder", "fsdp1"},

    {Recipe::Accelerate, "sharder", "fsdp1"},

    {Recipe::DeepSpeed, "optimizer", "adamw-fused"},
    {Recipe::DeepSpeed, "precision", "bf16-master"},
    {Recipe::DeepSpeed, "sharder", "deepspeed"},

    {Recipe::Torchtitan, "optimizer", "adamw-fused"},
    {Recipe::Torchtitan, "precision", "bf16-master"},
    {Recipe::Torchtitan, "clip", "norm"},
    {Recipe::Torchtitan, "outputs", "dropped"},
    {Recipe::Torchtitan, "allocator", "expandable"},

    {Recipe::Megatron, "optimizer", "adamw-fused"},
    {Recipe::Megatron, "precision", "bf16-master"},
    {Recipe::Megatron, "clip", "norm"},
    {Recipe::Megatron, "outputs", "dropped"},
    {Recipe::Megatron, "context-exchange", "all-to-all"},
};

const std::set<FusedKernel>& ligerKernels() {
    using enum FusedKernel;
    static const std::set<FusedKernel> kernels{RmsNorm, Rope, SwiGlu, LinearCrossEntropy};
    return kernels;
}

void addKernels(Setup& setup, const std::set<FusedKernel>& kernels) {
    setup.fusedKernels.insert(kernels.begin(), kernels.end());
    if (kernels.contains(FusedKernel::LinearCrossEntropy)) setup.lossChunks = 0;
}

std::vector<Change> kernelChanges(const Setup& setup) {
    constexpr const char* caveat = "needs Liger Kernel, and changes rounding";
    std::vector<Change> changes;
    if (!std::ranges::includes(setup.fusedKernels, ligerKernels())) {
        changes.push_back(
            {"Liger's kernels", caveat, Price::Rounding, [](Setup& changed) { addKernels(changed, ligerKernels()); }});
    }
    for (const Choice<FusedKernel>& kernel : choicesOf<FusedKernel>()) {
        if (setup.fusedKernels.contains(kernel.value)) continue;
        changes.push_back({fmt::format("{} kernel", kernel.label), caveat, Price::Rounding,
                           [added = kernel.value](Setup& changed) { addKernels(changed, {added}); },
                           Change::Combines::Never});
    }
    return changes;
}

}  // namespace

std::string_view settingOf(Recipe recipe, std::string_view option) {
    for (const RecipeSetting& setting : recipeSettings) {
        if (setting.recipe == recipe && setting.option == option) return setting.value;
    }
    return {};
}

void adoptRecipe(Setup& setup, Recipe recipe) {
    for (const SetupOption& option : setupOptions()) {
        if (isAsRecipeSets(option, setup)) option.reset(setup);
        if (const std::string_view value = settingOf(recipe, option.name); !value.empty())
            option.read(setup, std::string(value));
    }
    if (setup.sharding == Sharding::Ddp) setup.sharding = usualShardingOf(recipe);
    setup.recipe = recipe;
}

SetupOption recipeEntry() {
    SetupOption option = choiceOption(
        &Setup::recipe,
        {.name = "recipe",
         .label = "Recipe",
         .help = "The framework that runs the loop. It sets other options as that does, and those that you give win",
         .control = SetupOption::Control::Main,
         .trainingOnly = true,
         .aliases = {{{"none", "pytorch"}, "plain"}, {{"transformers", "hf", "trl", "sft-trainer"}, "trainer"}},
         .phrase = [](const Setup& setup) {
             return std::string(setup.recipe == Recipe::Plain ? "" : choiceOf(setup.recipe).label);
         }});
    option.read = [option](Setup& setup, const std::string& typed) {
        adoptRecipe(setup, choicesOf<Recipe>()[option.choiceFor(typed)].value);
    };
    return option;
}

SetupOption sharderEntry() {
    const auto changes = [](const Setup& setup) -> std::vector<Change> {
        if (setup.sharder != Sharder::Fsdp1 || setup.sharding != Sharding::Zero3) return {};
        return {{.title = "FSDP2", .make = [](Setup& changed) { changed.sharder = Sharder::Fsdp2; }}};
    };
    const auto phrase = [](const Setup& setup) {
        const bool idle = setup.sharder == Sharder::Fsdp1 && setup.sharding != Sharding::Zero3;
        return setup.sharder == Sharder::Fsdp2 || idle ? "" : fmt::format("by {}", choiceOf(setup.sharder).label);
    };
    return choiceOption(&Setup::sharder,
                        {.name = "sharder",
                         .label = "Sharded by",
                         .help = "The library that shards",
                         .control = SetupOption::Control::Split,
                         .aliases = {{{"fully-shard"}, "fsdp2"}, {{"fsdp"}, "", "write fsdp1 or fsdp2"}},
                         .phrase = phrase,
                         .changes = changes});
}

SetupOption kernelsEntry() {
    const auto phrase = [](const Setup& setup) -> std::string {
        if (setup.fusedKernels.empty()) return "";
        if (setup.fusedKernels == ligerKernels()) return "Liger's kernels";
        return fmt::format("fused {}", fmt::join(namesOf(setup.fusedKernels), " + "));
    };
    return listOption(
        &Setup::fusedKernels,
        {.name = "kernels",
         .label = "Kernels",
         .help = "Fused kernels, as in Liger Kernel, with commas between; liger is that library's default",
         .trainingOnly = true,
         .ofOneModel = true,
         .aliases = {{{"geglu"}, "swiglu"}, {{"fused-linear-cross-entropy"}, "linear-cross-entropy"}},
         .presets = {{"liger", "Liger's default", namesOf(ligerKernels())}},
         .phrase = phrase,
         .changes = kernelChanges});
}

SetupOption compileEntry() {
    using enum Compile;
    const std::vector<ChoiceAdvice<Compile>> offers{
        {{None}, Layers, "torch.compile on each layer", "changes rounding", Price::Rounding},
        {{None, Layers}, Model, "torch.compile on the model", "changes rounding", Price::Rounding}};
    const auto phrase = [](const Setup& setup) {
        return setup.compile == None ? "" : setup.compile == Layers ? "compiled layers" : "compiled";
    };
    return choiceOption(&Setup::compile,
                        {.name = "compile",
                         .label = "Compile",
                         .help = "What torch.compile is given: each repeated layer on its own, or the whole model",
                         .control = SetupOption::Control::Main,
                         .aliases = {{{"off", "no", "false"}, "none"},
                                     {{"layer", "blocks", "regional"}, "layers"},
                                     {{"on", "yes", "true", "full", "inductor"}, "model"}},
                         .phrase = phrase,
                         .changes = offering(&Setup::compile, offers)});
}

SetupOption offloadEntry() {
    const auto changes = [](const Setup& setup) {
        std::vector<Change> all;
        const auto offer = [&](Offload part, const char* title) {
            if (setup.offload.contains(part) || setup.offload.contains(Offload::Weights)) return;
            all.push_back({title, "needs DeepSpeed or FSDP", Price::Hardware, [part](Setup& changed) {
                               changed.offload.insert(part);
                               // Every further pass over the state would cost seconds there.
                               if (changed.optimizer == Optimizer::AdamW) changed.optimizer = Optimizer::AdamWFused;
                           }});
        };
        if (setup.mode == Mode::Train) offer(Offload::Optimizer, "Optimizer on the host");
        offer(Offload::Weights, "Weights on the host");
        return all;
    };
    const auto phrase = [](const Setup& setup) {
        return setup.offload.empty() ? "" : fmt::format("offload of {}", fmt::join(namesOf(setup.offload), " + "));
    };
    return listOption(
        &Setup::offload,
        {.name = "offload",
         .label = "Offload",
         .help = "What goes to the host's memory, with commas between. Of activations, the planner chooses",
         .aliases = {{{"parameters", "params"}, "weights"}, {{"optimizer-state"}, "optimizer"}},
         .phrase = phrase,
         .changes = changes});
}

SetupOption hostMemoryEntry() {
    return {
        .name = "host-memory",
        .label = "Host memory",
        .help = "The most that one device may offload, such as 64GiB",
        .valueName = "BYTES",
        .phrase =
            [](const Setup& setup) {
                return setup.hostMemory > 0 ? fmt::format("{} on the host", formatBytes(setup.hostMemory)) : "";
            },
        .read = [](Setup& setup,
                   const std::string& typed) { setup.hostMemory = squeezed(typed) == "off" ? 0 : parseBytes(typed); },
        .write =
            [](const Setup& setup) {
                if (setup.hostMemory == 0) return SetupOption::Values();
                const std::string rounded = formatBytes(setup.hostMemory);
                return SetupOption::Values{parseBytes(rounded) == setup.hostMemory ? rounded
                                                                                   : std::to_string(setup.hostMemory)};
            },
        .reset = resetting(&Setup::hostMemory)};
}

}  // namespace tidemark
