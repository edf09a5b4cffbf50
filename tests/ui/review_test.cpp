#include <QImage>
#include <QRegularExpression>

#include <QLabel>
#include "analysis/simulation/story.h"
#include "src/document/notebook.h"
#include "tests/support/command.h"
#include "tests/ui/exports.h"
#include "ui/export/export_actions.h"
#include "ui/export/picture_file.h"
#include "ui/shell/analyses.h"
#include "ui/theme/words.h"
#include "ui/track/marker_track.h"

using namespace tidemark;
using test::Desk;

/// The story in the window, on the slide and on the report's first page.
class ReviewTest : public QObject {
    Q_OBJECT

    static QString unspaced(QString text) { return text.remove(QRegularExpression("\\s")); }

    /// A name may be shortened, but not four words or more.
    static QStringList cutSentencesIn(Desk& desk, View view) {
        const QString file = desk.folder.filePath("view.svg");
        exportView(desk.window, desk.document, view, file.toStdString());
        return test::textOfSvg(file).split('\n').filter(QRegularExpression(R"((\S+ ){3}.*…$)"));
    }

private slots:
    void windowCommandSlideAndFirstPageTellOneStory() {
        const QString advice = "Take this plan, <b>not</b> a larger card.";
        Desk desk;
        desk.type("Budget", "70%");
        desk.key(Qt::Key_4, Qt::ControlModifier);
        desk.click(desk.find("recommend"));
        QTest::keyClicks(&desk.find("pinText"), advice);
        QTest::keyClick(&desk.find("pinText"), Qt::Key_Return);
        desk.settle();
        const QString slide = desk.folder.filePath("slide.pdf"), report = desk.folder.filePath("report.pdf");
        desk.willAnswer({slide});
        desk.click(desk.find("exportSlideButton"));
        desk.willAnswer({report});
        desk.click(desk.find("exportReportButton"));
        const QString project = desk.folder.filePath("review.tidemark"), drawn = desk.folder.filePath("slide.svg");
        desk.document.saveProject(project.toStdString());
        QCOMPARE(test::runWithoutDisplay({"render", project, "--view", "slide", "-o", drawn}).first, 0);

        QCOMPARE(test::pagesOfPdf(slide).size(), 1);
        const std::vector<std::string> sentences = storyOf(desk.document.result()).sentences();
        QCOMPARE(sentences.size(), 4);
        QVERIFY(test::runCommand({"analyze", project, "--json"}).json()["story"] == sentences);
        for (const QString& text : {desk.headline(), test::pagesOfPdf(slide).value(0), test::textOfSvg(drawn),
                                    test::pagesOfPdf(report).value(0)}) {
            for (const std::string& sentence : sentences)
                QVERIFY2(unspaced(text).contains(unspaced(literal(sentence))), qPrintable(text));
            QVERIFY2(unspaced(text).contains(unspaced(advice)), qPrintable(text));
        }
    }

    void aSlideKeepsItsShapeUntilTheRecommendationIsTooLong() {
        Desk desk;
        desk.type("Budget", "70%");
        addNote(desk.document, {QString("A sentence of some length. ").repeated(20).toStdString()});
        QCOMPARE(pictureOf(View::Slide, desk.document, nullptr).size(), QSize(1280, 720));
        editNote(desk.document, 0, QString("A sentence of some length. ").repeated(200).toStdString() + "The end.");
        const QString file = desk.folder.filePath("long.pdf");
        exportView(desk.window, desk.document, View::Slide, file.toStdString());
        QVERIFY(unspaced(test::pagesOfPdf(file).value(0)).contains("Theend."));
    }

    void noSentenceIsCutOffInASmallWindowOrInAPicture() {
        Desk desk;
        desk.type("Budget", "55%");
        test::keepPlanAs(desk, "Lean");
        for (const Question& question : allQuestions()) {
            for (const Analysis& analysis : question.analyses) {
                desk.command(analysis.title);
                const QStringList cut = cutSentencesIn(desk, View::Window) + cutSentencesIn(desk, analysis.view);
                QVERIFY2(cut.empty(), qPrintable(analysis.title + (": " + cut.join(" | "))));
            }
        }
    }

    void picturesDropTheSelectionAndTheWindowKeepsIt() {
        Desk desk;
        for (const View view : {View::CriticalPath, View::Time, View::Graph, View::Timeline, View::Slide}) {
            const auto drawn = [&] { return imageOf(pictureInWindow(view, desk.document, desk.window), 1); };
            auto& track = desk.find<MarkerTrack>("track");
            desk.click(track, track.stagePoint(desk.layer(1)));
            const QImage selected = drawn();
            QVERIFY(desk.document.selection());
            desk.document.select({});
            QVERIFY2(selected == drawn(), nameOf(view).data());
        }
    }

    void theStartPageKeepsItsHelpBesideRecentFiles() {
        const QTemporaryDir home;
        { const Desk first(test::sampleModel("unet"), {}, home.path()); }
        Desk desk("", {}, home.path());
        const auto labels = desk.find("start").findChildren<QLabel*>();
        QVERIFY(std::ranges::any_of(labels, [](const QLabel* label) {
            return label->isVisible() && label->text().contains("tidemark.capture") &&
                   label->text().contains("snapshot");
        }));
        QCOMPARE(desk.window.size(), QSize(1280, 720));
    }
};

TIDEMARK_SUITE(ReviewTest)
#include "review_test.moc"
