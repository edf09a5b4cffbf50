#include <QTest>

#include "analysis/advice/advice.h"
#include "analysis/layouts/frameworks.h"
#include "analysis/layouts/search.h"
#include "src/io/model_file.h"
#include "src/io/setup_options.h"
#include "tests/support/refusal.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class LayoutSearchTest : public QObject {
    Q_OBJECT

    const std::shared_ptr<const Graph> small_ = readModel(sourceFile("resources/samples/llama_small.pt2"));

    /// On a card so small that layouts need checkpoints, and nodes so small that the network matters.
    static Setup tight(const char* recipe, Bytes pool) {
        Setup setup = parseSetup({{"recipe", recipe}, {"dim", "sequence=1024"}, {"cards-per-node", "4"}});
        setup.device.capacity = setup.device.runtimeBytes + pool;
        setup.device.dispatchSeconds = 0;
        return setup;
    }

    std::vector<int> recomputedLayers(const char* name, const SetupOptions& options) const {
        const Step step = buildStep(small_, parseSetup(options));
        std::vector<int> layers;
        for (const Plan::Region& region : namePlan(step, planOf(*layerRuleNamed(name), step)).recompute) {
            const std::string& path = region.members.front().module;
            layers.push_back(std::stoi(path.substr(path.rfind('.') + 1)));
        }
        return layers;
    }

private slots:
    void rulesPickTheLayersThatTheFrameworksPick() {
        const SetupOptions interleaved{
            {"ranks", "2"}, {"pipeline-parallel", "2"}, {"accumulate", "4"}, {"schedule", "interleaved"}};
        QCOMPARE(recomputedLayers("all-layers", {}).size(), 8);
        QCOMPARE(recomputedLayers("first-3-layers", {}), (std::vector{0, 1, 2}));
        QCOMPARE(recomputedLayers("every-3-layers", {}), (std::vector{2, 5}));
        // Megatron-LM counts within a stage, and torchtitan along all of a rank's: 0, 1, 4, 5 and 2, 3, 6, 7.
        QCOMPARE(recomputedLayers("first-1-layers", interleaved), (std::vector{0, 2, 4, 6}));
        QCOMPARE(recomputedLayers("every-3-layers", interleaved), (std::vector{4, 6}));
        for (const char* name :
             {"first-0-layers", "every--layers", "first-99999999999-layers", "layers", "all-2-layers", ""})
            QVERIFY2(!layerRuleNamed(name), name);
    }

    void aShortSearchFindsWhatAnExhaustiveOneFinds() {
        for (const char* recipe : {"plain", "megatron", "torchtitan"}) {
            const Setup setup = tight(recipe, Bytes{600} << 20);
            const LayoutResults all = searchLayouts(small_, setup, {.ranks = 8, .globalBatch = 16, .trials = 100000});
            const LayoutResults few = searchLayouts(small_, setup, {.ranks = 8, .globalBatch = 16, .trials = 16});
            QVERIFY(all.trials.size() > 2 * few.trials.size() && few.best() != nullptr);
            QVERIFY2(few.best()->seconds() <= 1.02 * all.best()->seconds(), recipe);
            for (const LayoutTrial& trial : all.trials) {
                QCOMPARE(trial.layout.globalBatch(), 16);
                QCOMPARE(whyNotLayOut(setup.recipe, trial.digest->setup), "");
                QCOMPARE(trial.whyItLoses.empty(), &trial == all.best());
                QVERIFY(!trial.fits() || trial.seconds() >= all.best()->seconds());
            }
        }
    }

    void eachLayoutRecomputesNoMoreThanItMust() {
        const LayoutResults results =
            searchLayouts(small_, tight("megatron", Bytes{900} << 20), {.ranks = 2, .globalBatch = 16, .trials = 1000});
        int partial = 0;
        for (const LayoutTrial& trial : results.trials) {
            const Simulation again = simulate(small_, *trial.digest);
            QCOMPARE(again.evaluation.stepSeconds, trial.seconds());
            QCOMPARE(again.fits(), trial.fits());
            if (trial.rule.kind != LayerRule::Kind::First) continue;
            ++partial;
            const LayerRule fewer{LayerRule::Kind::First, trial.rule.count - 1};
            QVERIFY(!Simulation(again.baseline, planOf(fewer, again.step())).fits());
        }
        QVERIFY(partial > 0);
    }

    void noFewerDevicesFit() {
        const Setup setup = tight("plain", Bytes{330} << 20);
        const LayoutResults fewest = searchFewestDevices(small_, setup, {.globalBatch = 12, .trials = 4});
        QVERIFY(fewest.best() != nullptr && fewest.ranks > 1 && fewest.ranks <= 8);
        for (int ranks = 1; ranks < std::min(fewest.ranks, 5); ++ranks)
            QVERIFY(!searchLayouts(small_, setup, {.ranks = ranks, .globalBatch = 12, .trials = 1000}).best());
    }

    void stoppingKeepsWhatWasFound() {
        std::stop_source source;
        LayoutRequest request{.ranks = 8, .globalBatch = 16, .stop = source.get_token()};
        std::size_t shown = 0;
        request.onProgress = [&](const LayoutResults& results) {
            shown = results.trials.size();
            source.request_stop();
        };
        const LayoutResults results = searchLayouts(small_, parseSetup({}), request);
        QVERIFY(shown > 0 && results.trials.size() == shown && results.setAside.contains("the search was stopped"));
    }

    void impossibleQuestionsAreRefused() {
        VERIFY_REFUSED(searchLayouts(small_, parseSetup({{"mode", "inference"}}), {.ranks = 8}), "training");
        VERIFY_REFUSED(searchLayouts(small_, parseSetup({}), {.ranks = 101, .globalBatch = 8}), "global batch of 8");
    }

    void adviceOffersALayoutWhereShardingIsNotEnough() {
        Setup setup = parseSetup({{"recipe", "megatron"}, {"dim", "batch=1"}, {"dim", "sequence=16384"}});
        setup.device.capacity = setup.device.runtimeBytes + (Bytes{500} << 20);
        const std::vector<Advice> lines = advise(simulate(small_, {setup}));
        const auto isSplit = [](const Advice& line) {
            return line.fits() && line.setup.dataParallel() < line.setup.ranks;
        };
        const auto found = std::ranges::find_if(lines, isSplit);
        QVERIFY(found != lines.end() && simulate(small_, *found).fits());
    }
};

TIDEMARK_SUITE(LayoutSearchTest)

}  // namespace tidemark::test

#include "layouts_test.moc"
