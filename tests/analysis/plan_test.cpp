#include "analysis/checkpoint/budget.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/checkpoint/stages.h"
#include "src/io/model_file.h"
#include "tests/support/refusal.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class PlanTest : public QObject {
    Q_OBJECT

    static Plan::Region span(std::initializer_list<const char*> paths) {
        Plan::Region region;
        for (const char* path : paths) region.members.push_back({path});
        return region;
    }

    const Step resnet_ = buildStep(readModel(sourceFile("tests/fixtures/exports/resnet50.pt2")), measuredSetup());
    const Step llama_ = buildStep(readModel(sourceFile("tests/fixtures/exports/llama_small.pt2")), measuredSetup());

private slots:
    void refusesWhatPyTorchCannotApply() {
        VERIFY_REFUSED(bindPlan(resnet_, {{span({"layer9"})}}), "does not call a module named 'layer9'");
        VERIFY_REFUSED(bindPlan(llama_, {{span({"layers.0"})}}), "did you mean 'model.model.layers.0'");
        VERIFY_REFUSED(bindPlan(resnet_, {{span({"relu"})}}), "changed in place");
        VERIFY_REFUSED(bindPlan(resnet_, {{span({"avgpool", "fc"})}}), "other code runs between them");
        VERIFY_REFUSED(bindPlan(resnet_, {{span({"layer1.0", "layer1.1"}), span({"layer1.1", "layer1.2"})}}),
                       "overlap");
        VERIFY_REFUSED(bindPlan(resnet_, {{span({"layer1"})}, {{{"layer1.0.conv1"}, "conv"}}}), "lies in a region");
        VERIFY_REFUSED(bindPlan(resnet_, {{}, {{{"layer1.0"}, "conv", 9}}}), "runs no kernel 'conv' with index 9");
        VERIFY_REFUSED(bindPlan(resnet_, {{{{{"layer1.0"}}, {{{"layer1.0.bn1"}, "batch_norm"}}}}}),
                       "output is changed in place");
    }

    void moduleNameCoversEveryCall() {
        const Step step = buildStep(readModel(sourceFile("tests/fixtures/cpu/reused_module.pt2")), measuredSetup());
        QCOMPARE(bindPlan(step, {{span({"cell"})}}).regions.size(), 10);
        QCOMPARE(bindPlan(step, {{{{{"cell", 3}}}}}).regions.size(), 1);
        VERIFY_REFUSED(bindPlan(step, {{{{{"cell", 10}}}}}), "has no call 10");
    }

    void stagesAreTheRepeatedLayers() {
        const auto blocks = [](const Step& step) { return std::ranges::count_if(findStages(step), &Stage::isBlock); };
        QCOMPARE(blocks(resnet_), 16);
        QCOMPARE(blocks(llama_), 8);
        const Stages stages = findStages(resnet_);
        for (std::size_t i = 1; i < stages.size(); ++i) {
            QCOMPARE(stages[i].kernels.begin, stages[i - 1].kernels.end);
            QCOMPARE(stages[i].backward.end, stages[i - 1].backward.begin);
        }
    }

    void describesAPlanInOneLine() {
        Plan plan;
        for (int layer = 0; layer < 8; ++layer) {
            const std::string path = "model.model.layers." + std::to_string(layer);
            if (layer < 3) plan.recompute.push_back({{{path}}});
            if (layer >= 3)
                plan.drop.insert(plan.drop.end(),
                                 {{{path + ".mlp.act_fn"}, "silu"}, {{path + ".input_layernorm"}, "mul", 1}});
        }
        QCOMPARE(describe(llama_, bindPlan(llama_, plan)),
                 "recomputes layers.0–2 in full, and 17% of the saved tensors in layers.3–7 (activation functions and "
                 "norms)");
    }

    void readsBudgetsAsPeopleTypeThem() {
        QCOMPARE(parseBudget(" 24 gb ").bytes, 24'000'000'000);
        QCOMPARE(parseBudget("1.5GiB").bytes, 3LL << 29);
        QCOMPARE(parseBudget("60 %").limit(1000), 600);
        QCOMPARE(parseBudget("8 Slots").slotCount, 8);
        for (const char* bad : {"0", "-1GiB", "0%", "nan%", "0slots", "1.5slots", "lots", "", "1e40"})
            VERIFY_REFUSED(parseBudget(bad), "budget");
        VERIFY_REFUSED(parseBudget("1,5GiB"), "ambiguous");
        VERIFY_REFUSED(parseBudget("24G"), "ambiguous");
    }
};

TIDEMARK_SUITE(PlanTest)

}  // namespace tidemark::test

#include "plan_test.moc"
