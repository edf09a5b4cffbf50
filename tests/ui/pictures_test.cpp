#include <QClipboard>
#include <QDialog>
#include <QDoubleSpinBox>
#include <QPainter>
#include <QTextDocument>
#include <QTimer>

#include "analysis/support/error.h"
#include "src/document/notebook.h"
#include "tests/ui/exports.h"
#include "ui/export/export_actions.h"
#include "ui/export/picture_file.h"
#include "ui/theme/theme.h"
#include "ui/theme/words.h"

using namespace tidemark;
using test::awkwardModel;
using test::awkwardName;
using test::Desk;
using test::runWithoutDisplay;
using test::textOfSvg;

namespace {

/// As tall as a deep graph with all its modules open, with a word and a red band at the very bottom.
class TallDrawing : public QWidget {
public:
    TallDrawing() { setMinimumSize(700, 100000); }

protected:
    void paintEvent(QPaintEvent* /*event*/) override {
        QPainter painter(this);
        painter.drawText(10, height() - 60, "bottom");
        painter.fillRect(0, height() - 40, width(), 40, Qt::red);
    }
};

}  // namespace

class PicturesTest : public QObject {
    Q_OBJECT

private slots:
    void everyViewIsDrawnAsVectorsWithItsTitleAndLiteralText() {
        Desk desk(awkwardModel.toStdString());
        test::keepPlanAs(desk, awkwardName);
        desk.type("Budget", "1%");
        addNote(desk.document, {awkwardName.toStdString()});
        for (const ViewInfo& info : allViews) {
            if (info.view == View::LargestSize) continue;
            const QString stem = desk.folder.filePath(info.name);
            const Picture picture = pictureInWindow(info.view, desk.document, desk.window);
            for (const char* suffix : {".svg", ".PNG", ".pdf"})
                savePicture(picture, (stem + suffix).toStdString(), 0.5);
            const bool names =
                !QList{View::Schedule, View::Pipeline, View::Buffers, View::Advice, View::Layouts, View::Inspector}
                     .contains(info.view);
            for (const QString& text : {textOfSvg(stem + ".svg"), test::pagesOfPdf(stem + ".pdf").join("")})
                QVERIFY2(text.contains(info.view == View::Slide ? "awkward_names does not fit" : "awkward_names: ") &&
                             text.contains("H100") && (!names || text.contains(awkwardName)),
                         qPrintable(stem + '\n' + text));
            QCOMPARE(QImage(stem + ".PNG", "PNG").width(), (picture.size().width() + 1) / 2);
            QVERIFY(!test::contentOf(stem + ".pdf").contains("/Subtype /Image"));
        }
    }

    void theCommandDrawsEveryViewWithoutADisplay() {
        const QTemporaryDir folder;
        const QString model = QString::fromStdString(test::sampleModel("llama_small").string()),
                      out = folder.filePath("out.svg");
        for (const ViewInfo& info : allViews) {
            const bool sized = info.view == View::LargestSize;
            QCOMPARE(runWithoutDisplay({"render", sized ? model : awkwardModel, "--view", info.name, "-o", out}),
                     std::pair(0, QString()));
            QVERIFY2(textOfSvg(out).contains(sized ? "Largest batch that fits" : "awkward_names"), info.name);
        }
        const QString png = folder.filePath("out.png");
        runWithoutDisplay(
            {"render", awkwardModel, "--view", "timeline", "--scale", "1.5", "--theme", "dark", "-o", png});
        QCOMPARE(QImage(png).width(), 1800);
        QVERIFY(QImage(png).pixelColor(2, 2).lightness() < 50);
    }

    void aTallPictureIsScaledOrRefusedButNeverCut() {
        const QTemporaryDir folder;
        Picture picture;
        picture.add(new TallDrawing, 640);
        const QImage image = imageOf(picture, {});
        QCOMPARE(image.pixelColor(image.width() / 2, image.height() - 4), QColor(Qt::red));
        QVERIFY_THROWS_EXCEPTION(InputError, imageOf(picture, 1));
        for (const char* name : {"tall.svg", "tall.pdf"}) savePicture(picture, folder.filePath(name).toStdString());
        QVERIFY(textOfSvg(folder.filePath("tall.svg")).contains("bottom"));
        QVERIFY(test::pagesOfPdf(folder.filePath("tall.pdf")).value(0).contains("bottom"));
    }

    void theDialogCopiesInAnotherThemeAndScaleAndRemembersThem() {
        Desk desk(awkwardModel.toStdString());
        const QImage before = desk.window.grab().toImage();
        QTimer::singleShot(0, [&] {
            desk.choose("pictureTheme", "Dark");
            auto& scale = desk.find<QDoubleSpinBox>("pictureScale");
            scale.selectAll();
            QTest::keyClicks(&scale, "0.5");
            QTest::mouseClick(&desk.find("copyPicture"), Qt::LeftButton);
        });
        desk.trigger("Export picture of the window");
        const QImage window = QGuiApplication::clipboard()->image();
        QCOMPARE(window.width(), 640);
        int bright = 0;
        for (int y = 0; y < window.height(); ++y)
            for (int x = 0; x < window.width(); ++x) bright += window.pixelColor(x, y).lightness() > 240;
        QVERIFY(bright < window.width() * window.height() / 200);
        QVERIFY(!theme().dark);
        QCOMPARE(desk.window.grab().toImage(), before);

        desk.find("frontier").setFocus();
        desk.key(Qt::Key_C, Qt::ControlModifier | Qt::ShiftModifier);
        QCOMPARE(QGuiApplication::clipboard()->image().width(), 600);
        QVERIFY(QGuiApplication::clipboard()->image().pixelColor(2, 2).lightness() < 50);
    }

    void theCommandChoosesColouringAndBands() {
        const QTemporaryDir folder;
        const QString out = folder.filePath("out.svg");
        QCOMPARE(runWithoutDisplay({"render", awkwardModel, "--view", "graph", "--colour", "Time", "-o", out}).first,
                 0);
        QVERIFY(test::contentOf(out).contains("forward and backward time"));
        QCOMPARE(runWithoutDisplay({"render", awkwardModel, "--view", "timeline", "--by", "module", "-o", out}).first,
                 0);
        QVERIFY(test::contentOf(out).contains("Memory by module") && test::contentOf(out).contains(">=SUM(A1)<"));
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
            {{"render", awkwardModel, "--scale", "60", "-o", folder.filePath("out.png")}, "too large"},
            {{"render", awkwardModel, "--scale", "0", "-o", folder.filePath("out.png")}, "--scale"},
            {{"render", awkwardModel, "--scale", "nan", "-o", folder.filePath("out.png")}, "scale"},
            {{"render", awkwardModel, "--view", "largest-size", "-o", out}, "fixed sizes"},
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
        desk.willAnswer({"Save…", desk.folder.filePath("slide.svg")});
        desk.key(Qt::Key_E, Qt::ControlModifier);
        QVERIFY(textOfSvg(desk.folder.filePath("slide.svg")).contains("Peak " + bytesText(desk.peak())));

        QTextDocument tip;
        tip.setHtml(desk.find<QAbstractItemView>("modules").model()->index(0, 0).data(Qt::ToolTipRole).toString());
        QVERIFY(tip.toPlainText().startsWith(awkwardName));
    }
};

TIDEMARK_SUITE(PicturesTest)
#include "pictures_test.moc"
