#include "tests/support/random_step.h"

#include "analysis/checkpoint/rules.h"
#include "analysis/support/dice.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

EvaluatedStep randomStep(std::uint64_t seed, int operators) {
    Dice dice(seed + 1);
    ToyModel model(64);
    std::vector<TensorId> made{model.input(16)};
    const auto recent = [&] { return made[made.size() - 1 - dice.below(std::min<std::size_t>(made.size(), 4))]; };
    made.front() = model.linear("first", made.front(), 16);
    for (int index = 0; index < operators; ++index) {
        const std::string path = "m" + std::to_string(index / 3);
        const std::string types[]{"linear", "add", "mul", "neg", "tanh", "gelu", "alias", "neg_", "dropout", "cat"};
        const std::string& type = types[dice.below(std::size(types))];
        const TensorId x = recent();
        const TensorId y = recent();
        const bool binary = type == "add" || type == "mul" || type == "cat";
        if (type == "linear" || (binary && model.widthOf(x) != model.widthOf(y))) {
            made.push_back(model.linear(path, x, 16));
        } else {
            made.push_back(model.apply(path, type, binary ? std::vector{x, y} : std::vector{x}));
        }
    }
    Setup setup = measuredSetup();
    setup.mode = dice.chance(0.3) ? Mode::Inference : Mode::Train;
    setup.optimizer = dice.chance(0.5) ? Optimizer::AdamW : Optimizer::None;
    Step step = buildStep(model.finish(made.back()), setup);
    BoundPlan plan;
    for (const CallId call : step.graph->calls[Graph::root].children) {
        BoundPlan wider = plan;
        wider.regions.push_back({{call}});
        normalize(step, wider);
        if (seed % 2 == 1 && setup.mode == Mode::Train && dice.chance(0.5) && whyNotApply(step, wider).empty())
            plan = wider;
    }
    return EvaluatedStep(std::move(step), plan);
}

}  // namespace tidemark::test
