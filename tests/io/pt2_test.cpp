#include <zip.h>

#include <QRegularExpression>
#include <QTemporaryDir>

#include "analysis/memory/evaluation.h"
#include "src/io/json.h"
#include "src/io/model_file.h"
#include "src/io/pt2/sympy.h"
#include "src/io/zip_archive.h"
#include "tests/support/refusal.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

class Pt2Test : public QObject {
    Q_OBJECT

    std::string scratch(const char* name, std::string_view content) const {
        std::string file = folder_.filePath(name).toStdString();
        writeFile(file, content);
        return file;
    }

    std::string archiveOf(const std::string& entry, const std::string& text) const {
        std::string file = folder_.filePath("edited.pt2").toStdString();
        zip_t* archive = zip_open(file.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
        zip_file_add(archive, entry.c_str(), zip_source_buffer(archive, text.data(), text.size(), 0), 0);
        zip_close(archive);
        return file;
    }

    /// The tiny MLP, with its graph changed.
    std::string edited(const std::function<void(Json&)>& change) const {
        Json program = parseJson(ZipArchive(tiny_).read("mlp_tiny/models/model.json", 1 << 20));
        change(program["graph_module"]["graph"]);
        return archiveOf("m/models/model.json", program.dump());
    }

    const std::filesystem::path tiny_ = sourceFile("tests/fixtures/cpu/mlp_tiny.pt2");
    QTemporaryDir folder_;

private slots:
    void readsTheArchiveAsTorchWritesIt() {
        const auto graph = readModel(sourceFile("tests/fixtures/cpu/mlp_tiny.full.pt2"));
        QCOMPARE(graph->ops.count(), 8);
        QCOMPARE(graph->parameterElements(), 4 * (16 * 16 + 16));
        QCOMPARE(graph->calls[graph->ops.back().call].path, "blocks.1.3");
        QCOMPARE(graph->calls[graph->ops.back().call].className(), "ReLU");
    }

    void keepsAwkwardNamesAsTheyAre() {
        const auto graph = readModel(sourceFile("tests/fixtures/cpu/awkward_names.pt2"));
        std::vector<std::string> paths;
        for (const CallId child : graph->calls[Graph::root].children) paths.push_back(graph->calls[child].path);
        QCOMPARE(paths, (std::vector<std::string>{"<b>bold & \"quoted\"", "=SUM(A1)", "größe_層", "a|b{c}\\N"}));
    }

    void computesSymbolicSizes() {
        const auto value = [](const char* text) {
            return parseSympy(text, [](std::string_view) { return 0; }).evaluate(Shape{7});
        };
        QCOMPARE(value("Add(Mul(Integer(512), Symbol('s53', positive=True, integer=True)), Integer(-1))"), 3583);
        QCOMPARE(value("Max(Integer(1), FloorDiv(Pow(Symbol('s0'), Integer(2)), Integer(2)))"), 24);
        QVERIFY(std::isnan(value("Mystery(Integer(1))")));
        VERIFY_REFUSED(value("Add(Integer(1)"), "cannot be read");
    }

    void namesTheFileAndTheCause() {
        VERIFY_REFUSED(readModel(scratch("cut.pt2", readStart(tiny_, 3000))),
                       QRegularExpression("cut.pt2: .*truncated"));
        VERIFY_REFUSED(readModel(scratch("none.pt2", "")), QRegularExpression("none.pt2: .*empty"));
        VERIFY_REFUSED(readModel(scratch("notes.pt2", "hello there")), "notes.pt2: ");
        VERIFY_REFUSED(readModel("absent.pt2"), "absent.pt2: cannot be read");
        VERIFY_REFUSED(readModel(archiveOf("archive/data.pkl", "x")), "holds no exported graph");
        VERIFY_REFUSED(readModel(archiveOf("m/models/model.json", "{\"graph_module\": [")), "not valid JSON");
        VERIFY_REFUSED(readModel(archiveOf("m/models/model.json", std::string(100000, '['))), "nested more than");
    }

    void refusesBrokenGraphs() {
        const auto reading = [&](const char* name) {
            return edited([&](Json& graph) { graph["nodes"][0]["inputs"][0]["arg"]["as_tensor"]["name"] = name; });
        };
        VERIFY_REFUSED(readModel(reading("relu_1")), "cycle");
        VERIFY_REFUSED(readModel(reading("ghost")), "ghost");
        const auto build = [&](const std::function<void(Json&)>& change) {
            buildStep(readModel(edited(change)), measuredSetup());
        };
        VERIFY_REFUSED(build([](Json& graph) { graph["tensor_values"]["x"]["sizes"][0]["as_int"] = 1LL << 60; }),
                       "elements");
        VERIFY_REFUSED(build([](Json& graph) { graph["nodes"][0]["inputs"] = Json::array(); }),
                       "arguments that do not fit");
    }
};

TIDEMARK_SUITE(Pt2Test)

}  // namespace tidemark::test

#include "pt2_test.moc"
