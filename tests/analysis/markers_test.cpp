#include "analysis/checkpoint/markers.h"

#include <QTest>
#include <algorithm>
#include <random>

#include "analysis/checkpoint/crossings.h"
#include "analysis/checkpoint/frontier.h"
#include "analysis/checkpoint/plan_edit.h"
#include "analysis/checkpoint/rules.h"
#include "analysis/graph/short_names.h"
#include "analysis/memory/evaluation.h"
#include "src/io/devices.h"
#include "src/io/model_file.h"
#include "src/io/plan_file.h"
#include "tests/support/plan_checks.h"
#include "tests/support/registry.h"

using namespace tidemark;

namespace {

struct MarkedSample {
    explicit MarkedSample(const std::string& name)
        : step(buildStep(readModel(TIDEMARK_SOURCE_DIR "/tests/fixtures/exports/" + name + ".pt2"), defaultSetup())) {}

    /// The modules of each region, as "a+b".
    QStringList regionsOf(const MarkedPlan& marked) const {
        QStringList regions;
        for (const Plan::Region& region : namePlan(step, marked.plan).recompute) {
            QStringList members;
            for (const CallRef& member : region.members) members << QString::fromStdString(shortPath(member.module));
            regions << members.join('+');
        }
        return regions;
    }

    int stageNamed(const std::string& label) const {
        return static_cast<int>(std::ranges::find(stages, label, &Stage::label) - stages.begin());
    }
    Evaluation simulated(const MarkedPlan& marked) const { return evaluate(step, marked.plan); }
    Bytes heldAt(const MarkedPlan& marked, int place) const {
        return cutBytesOf(step, stages, simulated(marked))[place].held;
    }

    Step step;
    Stages stages = findStages(step);
    MarkerEditor editor{step, stages};
    int layer = static_cast<int>(std::ranges::find(stages, true, &Stage::isBlock) - stages.begin());
};

}  // namespace

class MarkersTest : public QObject {
    Q_OBJECT

private slots:
    void editsGiveTheRegionsThatTheMarkersShow() {
        const MarkedSample s("llama3_8b");
        const int l = s.layer;
        MarkedPlan plan = s.editor.toggle({{}, {l, l + 2}}, {l, l + 2});
        QCOMPARE(s.regionsOf(plan), QStringList{"layers.0+layers.1"});
        plan = s.editor.move(plan, l + 2, l + 3);
        QCOMPARE(s.regionsOf(plan), QStringList{"layers.0+layers.1+layers.2"});
        const MarkedPlan split = s.editor.add(plan, l + 1);
        QCOMPARE(s.regionsOf(split), QStringList({"layers.0", "layers.1+layers.2"}));
        QVERIFY(s.editor.remove(split, l + 1) == plan);
        QVERIFY(s.editor.mark(split.plan) == split);

        const MarkedPlan swallowed = s.editor.move(split, l + 1, l + 4);
        QCOMPARE(swallowed.markers, std::vector({l, l + 4}));
        QCOMPARE(s.regionsOf(swallowed), QStringList{"layers.0+layers.1+layers.2+layers.3"});
        QCOMPARE(s.regionsOf(s.editor.move(split, l + 3, l + 2)), QStringList({"layers.0", "layers.1"}));
        QVERIFY(s.editor.toggle(plan, {l, l + 3}).plan.empty());
    }

    void aPartlyRecomputedStretchGrowsByImitation() {
        const MarkedSample s("llama3_8b");
        const auto choices = s.editor.choices({}, s.stages[s.layer + 1].kernels);
        const auto choice = std::ranges::max_element(
            choices, {}, [](const TensorChoice& c) { return c.whyFixed.empty() ? c.bytes : 0; });
        const MarkedPlan one = s.editor.hold({}, choice->kernel, false, false);
        QCOMPARE(one.markers, std::vector({s.layer + 1, s.layer + 2}));
        QCOMPARE(s.editor.stretches(one)[1].treatment, Treatment::Partly);

        const int period = s.stages[s.layer + 1].kernels.size();
        QCOMPARE(s.editor.move(one, s.layer + 2, s.layer + 4).plan.dropped,
                 std::vector({choice->kernel, choice->kernel + period, choice->kernel + 2 * period}));
        const MarkedPlan all = s.editor.hold({}, choice->kernel, false, true);
        QCOMPARE(std::ssize(all.plan.dropped), std::ranges::count(s.stages, s.stages[s.layer + 1].kind, &Stage::kind));
        QVERIFY(s.editor.hold(all, choice->kernel, true, true).plan.empty());
    }

    void gesturesWorkOnThePlannersResNet() {
        const MarkedSample s("resnet50");
        // One that it found for 900 MiB. It is stored, since which it finds depends on the prices of kernels.
        const MarkedPlan best =
            s.editor.mark(readPlan(TIDEMARK_SOURCE_DIR "/tests/fixtures/exports/resnet50.plan.json", s.step));
        const int inner = best.markers.front(), last = best.markers.back();
        QCOMPARE(s.editor.stretches(best)[0].treatment, Treatment::Partly);
        QCOMPARE(s.editor.stretches(best)[1].treatment, Treatment::Partly);

        // Removing a checkpoint frees what it held, costs time, and leaves all other recomputation.
        const MarkedPlan removed = s.editor.remove(best, inner);
        QVERIFY(std::ranges::includes(removed.plan.dropped, best.plan.dropped));
        QVERIFY(s.heldAt(best, inner) > 0 && s.heldAt(removed, inner) == 0);
        QVERIFY(s.simulated(removed).recomputedSeconds > s.simulated(best).recomputedSeconds);
        QVERIFY(s.simulated(removed).peakBytes < s.simulated(best).peakBytes * 1.05);
        QVERIFY(s.editor.add(removed, inner) == best);

        const MarkedPlan added = s.editor.add(best, s.stageNamed("layer2.1"));
        QCOMPARE(s.editor.stretches(added)[0].treatment, Treatment::Recomputed);

        // No stage of the growing stretch is like the next one, so the planner solves that.
        const MarkedPlan dragged = s.editor.move(best, last, last + 1);
        QCOMPARE(s.editor.treatmentOf(dragged.plan, {last, last + 1}), Treatment::Partly);
        const Range start{0, s.stageNamed("layer3.0")};
        const MarkedPlan grown = s.editor.move(s.editor.keep(best, kernelsOf(s.stages, start)), start.end, 0);
        QCOMPARE(grown.markers, best.markers);
        for (int stage = s.layer; stage < start.end; ++stage)
            QCOMPARE(s.editor.treatmentOf(grown.plan, {stage, stage + 1}), Treatment::Partly);
    }

    void aCheckpointHoldsTheHiddenStates() {
        const MarkedSample s("gpt2_small");
        const MarkedPlan plan = s.editor.recompute({}, kernelsOf(s.stages, {s.layer, s.layer + 3}));
        QCOMPARE(s.regionsOf(plan), QStringList({"h.0", "h.1", "h.2"}));
        const Bytes tokens = s.step.storages[s.step.storageOf[s.step.graph->inputs[0]]].bytes / 8;
        const Bytes hidden = tokens * 768 * 4, held = s.heldAt(plan, s.layer + 1);
        QVERIFY(hidden <= held && held < 2 * hidden);  // The mask crosses too.
        QCOMPARE(s.heldAt(s.editor.remove(plan, s.layer + 1), s.layer + 1), held - hidden);
    }

    void aModuleIsRecomputedOrKeptInPlace() {
        const MarkedSample s("llama_small");
        const CallId mlp = s.step.graph->calls[s.stages[s.layer + 1].members[0]].children.back();
        const Range kernels = s.step.calls[mlp].kernels;
        const MarkedPlan one = s.editor.recompute({}, kernels, mlp);
        QCOMPARE(s.regionsOf(one), QStringList{"mlp"});
        QVERIFY(s.editor.keep(one, kernels).plan.empty());
        const PlanEdit again{.kind = PlanEdit::Kind::Recompute, .kernels = kernels, .call = mlp};
        QVERIFY(again.appliedTo(s.editor, one) == one);
        QCOMPARE(again.whyNoEffect(s.editor, one), "it is recomputed already");

        const MarkedPlan span = s.editor.toggle({{}, {s.layer, s.layer + 3}}, {s.layer, s.layer + 3});
        QCOMPARE(s.regionsOf(s.editor.keep(span, s.stages[s.layer + 1].kernels)),
                 QStringList({"layers.0", "layers.2"}));
        const MarkedPlan holed = s.editor.keep(span, kernels);
        QVERIFY(s.simulated(holed).recomputedSeconds < s.simulated(span).recomputedSeconds);
        QVERIFY(again.appliedTo(s.editor, holed).plan == span.plan);
    }

    void labelsLoseTheWrappers() {
        const ShortNames llama(*MarkedSample("llama_small").step.graph), resnet(*MarkedSample("resnet50").step.graph);
        QCOMPARE(llama.shorten("gradient of model.model.layers.0.mlp.up_proj.weight"),
                 "gradient of layers.0.mlp.up_proj.weight");
        QCOMPARE(llama.shorten("model.lm_head: linear"), "lm_head: linear");
        QCOMPARE(llama.shorten("model: cross_entropy_loss"), "cross_entropy_loss");
        QCOMPARE(resnet.shorten("layer1.0.conv1"), "layer1.0.conv1");
    }

    void noEditChangesAStretchThatItDoesNotTouch_data() {
        QTest::addColumn<QString>("name");
        for (const char* name : {"llama_small", "gpt2_small", "resnet50", "unet"}) QTest::newRow(name) << name;
    }

    void noEditChangesAStretchThatItDoesNotTouch() {
        QFETCH(QString, name);
        using enum PlanEdit::Kind;
        const MarkedSample s(name.toStdString());
        const Frontier frontier = searchFrontier(s.step, s.stages, {.candidatesOnly = true});
        std::mt19937 random(7);
        const auto below = [&](std::size_t count) { return static_cast<int>(random() % count); };
        MarkedPlan plan;
        int changes = 0;
        for (int round = 0; round < 1200; ++round) {
            // Short runs of edits on the planner's plans, and then a long one from nothing.
            if (round < 800 && round % 4 == 0)
                plan = s.editor.mark(frontier.points[below(frontier.points.size())].plan);
            if (round == 800) plan = {};
            const int stage = below(s.stages.size());
            const int marker = plan.markers.empty() ? 0 : plan.markers[below(plan.markers.size())];
            const CallId call = s.step.callOf(s.stages[stage].kernels.begin + below(s.stages[stage].kernels.size()));
            const CallId part = call == Graph::root || below(2) == 0 ? call : s.step.graph->calls[call].parent;
            PlanEdit edit{static_cast<PlanEdit::Kind>(below(8)), stage, marker + below(7) - 3,
                          s.step.calls[part].kernels, part};
            Range touched{stage, stage + 1};
            if (edit.kind == Move || edit.kind == Remove) {
                edit.at = marker;
                const int to = edit.kind == Move ? edit.to : marker;
                touched = {std::min(marker - 1, to), std::max(marker + 1, to)};
            } else if (edit.kind == Recompute || edit.kind == Keep) {
                touched = stagesOver(s.stages, edit.kernels);
            } else if (edit.kind == Drop || edit.kind == Hold) {
                edit.at = s.stages[stage].kernels.begin + below(s.stages[stage].kernels.size());
            }
            const MarkedPlan before = std::exchange(plan, edit.appliedTo(s.editor, plan));
            changes += plan.plan != before.plan ? 1 : 0;

            QCOMPARE(whyNotApply(s.step, plan.plan), "");
            QVERIFY(bindPlan(s.step, namePlan(s.step, plan.plan)) == plan.plan);
            QCOMPARE(test::faultOfMarkers(s.step, s.stages, plan), "");
            QCOMPARE(test::faultOfEdit(s.step, s.stages, before, plan, touched), "");
            QVERIFY(plan.plan != before.plan || !edit.whyNoEffect(s.editor, before).empty());
        }
        QVERIFY2(changes > 400, qPrintable(QString::number(changes)));
    }
};

TIDEMARK_SUITE(MarkersTest)
#include "markers_test.moc"
