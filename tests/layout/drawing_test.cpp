#include "src/layout/drawing.h"

#include <QRectF>
#include <QTemporaryDir>
#include <QTest>
#include <fstream>
#include <thread>

#include "analysis/support/error.h"
#include "src/io/devices.h"
#include "src/io/model_file.h"
#include "tests/support/registry.h"

using namespace tidemark;

namespace {

struct OutlinedSample {
    explicit OutlinedSample(const std::string& name)
        : step(buildStep(readModel(TIDEMARK_SOURCE_DIR "/resources/samples/" + name + ".pt2"), defaultSetup())) {}

    Step step;
    Costs costs = costsOf(step);
    Outline outline = outlineOf(step, costs, criticalPath(*step.graph, costs));
};

const layout::Request twoBoxes{{{40, 20}, {40, 20}}, {{0, 1}}};

std::string standInHelper(const QTemporaryDir& folder, const std::string& script) {
    std::string file = folder.filePath("helper").toStdString();
    std::ofstream(file) << "#!/bin/sh\n" << script << '\n';
    std::filesystem::permissions(file, std::filesystem::perms::owner_all);
    return file;
}

}  // namespace

class DrawingTest : public QObject {
    Q_OBJECT

private slots:
    void identicalLayersFoldAndEveryKernelHasALeaf() {
        const OutlinedSample s("llama3_8b");
        const auto fold = std::ranges::find(s.outline.nodes, "layers.0–31", &Outline::Node::label);
        QVERIFY(fold != s.outline.nodes.end());
        QCOMPARE(fold->detail, "32 × LlamaDecoderLayer");
        for (int kernel = 0; kernel < s.step.forward.end; ++kernel)
            if (const OpId op = s.step.kernels[kernel].op)
                QVERIFY(s.outline.nodes[s.outline.find({{op.value, op.value + 1}})].children.empty());
    }

    void openedModulesHoldTheirChildrenApart() {
        layout::DotProcess dot(TIDEMARK_BIN_DIR "/tidemark-layout");
        for (const char* name : {"llama_small", "resnet50", "unet"}) {
            const OutlinedSample s(name);
            std::set<NodeId> all;
            for (NodeId id : s.outline.nodes.ids()) all.insert(id);
            const auto drawing = layout::draw(
                s.outline, all, [](const auto&, bool) { return 80; }, dot);

            std::map<NodeId, QRectF> boxes{{s.outline.root, {0, 0, drawing.size.x, drawing.size.y}}};
            for (const auto& box : drawing.boxes) {
                const QRectF rect = QRectF(box.corner.x, box.corner.y, box.size.x, box.size.y).adjusted(1, 1, -1, -1);
                const NodeId parent = s.outline.nodes[box.node].parent;
                QVERIFY(boxes.at(parent).adjusted(-1, -1, 1, 1).contains(rect));
                for (NodeId sibling : s.outline.nodes[parent].children)
                    QVERIFY(!boxes.contains(sibling) || !boxes[sibling].intersects(rect));
                boxes[box.node] = rect;
            }
            QVERIFY(drawing.curves.size() > drawing.boxes.size() / 2);
            for (const auto& [edge, points, arrives] : drawing.curves) {
                QVERIFY(points.front().y < points.back().y);
                if (edge.from) QVERIFY(std::abs(boxes[edge.from].bottom() - points.front().y) < 2);
                if (edge.to) QVERIFY(std::abs(boxes[edge.to].top() - points.back().y) < 2);
            }
        }
    }

    void aHelperThatDiesOrIsMissingIsAnError() {
        const QTemporaryDir folder;
        QVERIFY_THROWS_EXCEPTION(InputError, layout::DotProcess(standInHelper(folder, "exit 1")).layOut(twoBoxes, {}));
        QVERIFY_THROWS_EXCEPTION(InputError,
                                 layout::DotProcess(folder.filePath("none").toStdString()).layOut(twoBoxes, {}));
    }

    void aHelperThatHangsIsKilled() {
        using namespace std::chrono_literals;
        const QTemporaryDir folder;
        const std::string hanging = standInHelper(folder, "exec sleep 600");
        QVERIFY_THROWS_EXCEPTION(InputError, layout::DotProcess(hanging, 50ms).layOut(twoBoxes, {}));

        std::stop_source source;
        const std::jthread user([&] {
            std::this_thread::sleep_for(30ms);
            source.request_stop();
        });
        QVERIFY_THROWS_EXCEPTION(Stopped, layout::DotProcess(hanging, 600s).layOut(twoBoxes, source.get_token()));
    }
};

TIDEMARK_SUITE(DrawingTest)
#include "drawing_test.moc"
