#include <QProcess>
#include <QTextDocument>
#include <QXmlStreamReader>

#include "tests/ui/desk.h"
#include "ui/export/picture.h"
#include "ui/theme/words.h"

using namespace tidemark;
using test::Desk;

namespace {

const QString awkwardModel = TIDEMARK_SOURCE_DIR "/tests/fixtures/cpu/awkward_names.pt2";
const QString awkwardName = R"(<b>bold & "quoted")";

/// The text elements of an SVG, one a line; nothing if it is malformed or holds a bitmap.
QString textOfSvg(const QString& file) {
    QXmlStreamReader xml(test::contentOf(file));
    QString text;
    while (!xml.atEnd()) {
        if (xml.readNext() != QXmlStreamReader::StartElement) continue;
        if (xml.name() == u"image") return {};
        if (xml.name() == u"text") text += xml.readElementText() + '\n';
    }
    return xml.hasError() ? QString() : text;
}

/// The exit status and standard error of the command, run without a display.
std::pair<int, QString> runWithoutDisplay(const QStringList& arguments) {
    QProcess process;
    auto environment = QProcessEnvironment::systemEnvironment();
    for (const char* name : {"DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"}) environment.remove(name);
    process.setProcessEnvironment(environment);
    process.start(TIDEMARK_BIN_DIR "/tidemark", arguments);
    process.waitForFinished(-1);
    return {process.exitStatus() == QProcess::NormalExit ? process.exitCode() : -1, process.readAllStandardError()};
}

}  // namespace

class PicturesTest : public QObject {
    Q_OBJECT

private slots:
    void everyViewRendersAsVectorsWithLiteralText() {
        const QTemporaryDir folder;
        for (View view : allViews) {
            const QString name = literal(nameOf(view)), stem = folder.filePath(name);
            for (const char* suffix : {".svg", ".PNG", ".pdf"})
                QCOMPARE(
                    runWithoutDisplay({"render", awkwardModel, "--budget", "1%", "--view", name, "-o", stem + suffix}),
                    std::pair(0, QString()));
            const QString text = textOfSvg(stem + ".svg");
            const QString words = view == View::Frontier ? "This plan"
                                  : view > View::Time    ? "awkward_names"
                                                         : awkwardName;
            QVERIFY2(text.contains(words), qPrintable(name + '\n' + text));
            QVERIFY(QImage(stem + ".PNG", "PNG").width() >= 1200);
            const QByteArray pdf = test::contentOf(stem + ".pdf");
            QVERIFY(pdf.startsWith("%PDF") && pdf.contains("/ToUnicode") && !pdf.contains("/Subtype /Image"));
        }
    }

    void badInputExitsWithTwoAndWritesNothing() {
        const QTemporaryDir folder;
        const QString out = folder.filePath("out.svg");
        const std::vector<std::pair<QStringList, QString>> cases{
            {{"render", folder.filePath("absent.pt2"), "-o", out}, "absent.pt2"},
            {{"render", awkwardModel, "-o", folder.filePath("out.gif")}, ".png, .svg or .pdf"},
            {{"render", awkwardModel, "-o", folder.filePath("nowhere/out.svg")}, "nowhere"},
            {{"render", awkwardModel, "--view", "pie", "-o", out}, "pie"},
            {{"render", awkwardModel, "--view", "time", "--page", "pie", "-o", out}, "roofline"},
            {{"render", awkwardModel, "--optimizer", "magic", "-o", out}, "magic"},
            {{"render", awkwardModel, "--plan", awkwardModel, "-o", out}, "awkward_names.pt2"},
            {{awkwardModel}, "no display"}};
        for (const auto& [arguments, cause] : cases) {
            const auto [status, message] = runWithoutDisplay(arguments);
            QVERIFY2(status == 2 && message.contains(cause), qPrintable(message));
        }
        QVERIFY(QDir(folder.path()).isEmpty());
    }

    void theFocusedViewIsExportedAndToolTipsStayLiteral() {
        Desk desk(awkwardModel.toStdString());
        desk.find("timeline").setFocus();
        desk.willAnswer({desk.folder.filePath("slide.svg")});
        desk.key(Qt::Key_E, Qt::ControlModifier);
        QVERIFY(textOfSvg(desk.folder.filePath("slide.svg")).contains("Peak " + bytesText(desk.peak())));

        QTextDocument tip;
        tip.setHtml(desk.find<QAbstractItemView>("modules").model()->index(0, 0).data(Qt::ToolTipRole).toString());
        QVERIFY(tip.toPlainText().startsWith(awkwardName));
    }
};

TIDEMARK_SUITE(PicturesTest)
#include "pictures_test.moc"
