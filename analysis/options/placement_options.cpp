#include "analysis/options/placement_options.h"

#include <fmt/format.h>

#include "analysis/support/error.h"
#include "analysis/support/text.h"

namespace tidemark {
namespace {

constexpr int highestPlacementDegree = 4096;

SetupOption placementDegreeEntry(int Setup::*field, const std::string& name, std::string label, std::string help) {
    return countOption(field, highestPlacementDegree,
                       {.name = name,
                        .label = std::move(label),
                        .help = std::move(help),
                        .control = SetupOption::Control::Degree,
                        .ofOneModel = true,
                        .phrase = [field, name](const Setup& setup) {
                            return setup.*field > 1 ? fmt::format("{} {}", name, setup.*field) : "";
                        }});
}

}  // namespace

SetupOption tensorParallelEntry() {
    return placementDegreeEntry(&Setup::tensorParallel, "tensor-parallel", "Tensor parallel",
                                "Ranks that share each layer's heads and width, and the vocabulary");
}

SetupOption contextParallelEntry() {
    return placementDegreeEntry(&Setup::contextParallel, "context-parallel", "Context parallel",
                                "Ranks that share each sequence");
}

SetupOption expertParallelEntry() {
    return placementDegreeEntry(&Setup::expertParallel, "expert-parallel", "Expert parallel",
                                "Data- and context-parallel ranks that share each layer's experts");
}

SetupOption tensorSplitEntry() {
    using enum TensorSplit;
    const auto phrase = [](const Setup& setup) -> std::string {
        if (setup.tensorParallel == 1 || setup.tensorSplit == SequenceAndLoss) return "";
        return fmt::format("no {} parallelism", setup.tensorSplit == Nothing ? "sequence or loss"
                                                : setup.tensorSplit == Loss  ? "sequence"
                                                                             : "loss");
    };
    const auto changes = [](const Setup& setup) -> std::vector<Change> {
        if (setup.tensorParallel == 1 || setup.tensorSplit == SequenceAndLoss) return {};
        return {{"Sequence and loss parallelism", "changes rounding", Price::Rounding,
                 [](Setup& changed) { changed.tensorSplit = SequenceAndLoss; }}};
    };
    SetupOption option =
        choiceOption(&Setup::tensorSplit, {.name = "tensor-split",
                                           .label = "Also split",
                                           .help = "What tensor-parallel ranks share besides the matrix products",
                                           .control = SetupOption::Control::Split,
                                           .aliases = {{{"off"}, "none"}, {{"both", "all"}, "sequence-and-loss"}},
                                           .phrase = phrase,
                                           .changes = changes});
    option.matters = [](const Setup& setup) { return setup.tensorParallel > 1; };
    return option;
}

SetupOption contextExchangeEntry() {
    const auto phrase = [](const Setup& setup) {
        return setup.contextParallel > 1 ? fmt::format("attention by {}", choiceOf(setup.contextExchange).name) : "";
    };
    SetupOption option =
        choiceOption(&Setup::contextExchange, {.name = "context-exchange",
                                               .label = "Attention by",
                                               .help = "How context-parallel ranks bring a sequence together",
                                               .control = SetupOption::Control::Split,
                                               .aliases = {{{"p2p"}, "ring"}, {{"a2a", "ulysses"}, "all-to-all"}},
                                               .phrase = phrase});
    option.matters = [](const Setup& setup) { return setup.contextParallel > 1; };
    return option;
}

SetupOption expertImbalanceEntry() {
    SetupOption option{.name = "expert-imbalance",
                       .label = "Imbalance",
                       .help = "The tokens that go to the fullest rank's experts, over the mean, such as 1.5",
                       .valueName = "FACTOR",
                       .control = SetupOption::Control::Split,
                       .ofOneModel = true};
    option.phrase = [](const Setup& setup) {
        return setup.expertParallel > 1 && setup.expertImbalance > 1
                   ? fmt::format("imbalance {}", setup.expertImbalance)
                   : "";
    };
    option.matters = [](const Setup& setup) { return setup.expertParallel > 1; };
    option.read = [](Setup& setup, const std::string& typed) {
        const double factor = parseNumber<double>(squeezed(typed)).value_or(0);
        if (!(factor >= 1 && factor <= highestPlacementDegree))
            refuse("'{}' is not a factor between 1 and the expert-parallel degree", typed);
        setup.expertImbalance = factor;
    };
    option.write = [](const Setup& setup) { return SetupOption::Values{fmt::to_string(setup.expertImbalance)}; };
    option.reset = resetting(&Setup::expertImbalance);
    return option;
}

}  // namespace tidemark
