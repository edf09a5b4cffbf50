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
                         .aliases = {{{"fully-shard"}, "fsdp2"}, {{"fsdp"}, "", "write fsdp1 or fsdp2"}},
                         .phrase = phrase,
                         .changes = changes});
}

SetupOption kernelsEntry() {
    SetupOption option{
        .name = "kernels",
        .label = "Kernels",
        .help = "Fused kernels, as in Liger Kernel, with commas between; liger is that library's default",
        .valueName = "NAMES",
        .repeatable = true,
        .trainingOnly = true,
        .ofOneModel = true,
        .aliases = {{{"geglu"}, "swiglu"}, {{"fused-linear-cross-entropy"}, "linear-cross-entropy"}},
        .presets = {{"liger", "Liger's default"}, {"none", "None"}},
        .changes = kernelChanges,
        .reset = resetting(&Setup::fusedKernels)};
    for (const Choice<FusedKernel>& kernel : choicesOf<FusedKernel>())
        option.choices.push_back({std::string(kernel.name), std::string(kernel.label)});
    option.read = [option](Setup& setup, const std::string& list) {
        for (std::size_t from = 0; from < list.size();) {
            const std::size_t end = std::min(list.find_first_of(",;", from), list.size());
            const std::string typed = list.substr(from, end - from);
            const std::string bare = bareName(typed);
            if (bare == "liger") {
                setup.fusedKernels.insert(ligerKernels().begin(), ligerKernels().end());
            } else if (!bare.empty() && bare != "none") {
                setup.fusedKernels.insert(choicesOf<FusedKernel>()[option.choiceFor(typed)].value);
            }
            from = end + 1;
        }
    };
    option.write = [](const Setup& setup) {
        SetupOption::Values names;
        for (const FusedKernel kernel : setup.fusedKernels) names.emplace_back(choiceOf(kernel).name);
        return names;
    };
    option.phrase = [write = option.write](const Setup& setup) -> std::string {
        if (setup.fusedKernels.empty()) return "";
        if (setup.fusedKernels == ligerKernels()) return "Liger's kernels";
        return fmt::format("fused {}", fmt::join(write(setup), " + "));
    };
    return option;
}

}  // namespace tidemark
