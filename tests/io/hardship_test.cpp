#include <sys/resource.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/capability.h>
#include <sys/prctl.h>
#endif

#include <QDir>
#include <QTemporaryDir>
#include <QTest>

#include "tests/support/command.h"
#include "tests/support/registry.h"
#include "tests/support/toy_model.h"

namespace tidemark::test {

/// The command on a machine that is in a bad way, or merely not ours.
class HardshipTest : public QObject {
    Q_OBJECT

    /// `prepare` runs in the child, before the command does.
    static Outcome run(const QStringList& arguments, const std::function<void()>& prepare = {},
                       const QStringList& variables = {}) {
        return runProgram("env", variables + QStringList{TIDEMARK_BIN_DIR "/tidemark"} + arguments, prepare);
    }

    template <class Resource>
    static void cap(Resource resource, rlim_t most) {
        const rlimit limit{most, most};
        setrlimit(resource, &limit);
    }

    static void obeyPermissions() {
#ifdef __linux__
        prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);  // Root writes anywhere otherwise.
#endif
    }

    static bool hasWindow() {
        return QFile::exists(TIDEMARK_BIN_DIR "/tidemark-window");
    }
    static std::string contentOf(const QString& file) {
        return readFile(file.toStdString(), 1 << 26);
    }

    /// Each way to write a file, as a command that ends with its name.
    static QList<QStringList> writers(const QString& model, const QDir& folder) {
        QList<QStringList> commands{{"plan", model, "--budget", "90%", "-o", folder.filePath("plän 計画.json")},
                                    {"save", model, "-o", folder.filePath("проект.tidemark")},
                                    {"export", model, "-o", folder.filePath("gráph.dot")},
                                    {"allocate", model, "-o", folder.filePath("😀.csv")},
                                    {"schedule", model, "--workers", "2", "-o", folder.filePath("trace.json")}};
        if (hasWindow()) {
            commands.push_back({"render", model, "--view", "graph", "-o", folder.filePath("図.svg")});
            commands.push_back({"report", model, "-o", folder.filePath("é.html")});
        }
        return commands;
    }

    void verifyNothingIsLost(const std::function<void()>& prepare, const QString& cause) const {
        const QStringList files = folder_.entryList();
        for (const QStringList& command : writers(model_, folder_)) {
            const std::string before = contentOf(command.last());
            const Outcome outcome = run(command, prepare);
            QVERIFY2(outcome.status == 2 && outcome.message.contains(command.last()) && outcome.message.contains(cause),
                     qPrintable(command.first() + ": " + outcome.message));
            QVERIFY(contentOf(command.last()) == before);
        }
        QCOMPARE(folder_.entryList(), files);
    }

    QTemporaryDir scratch_;
    const QDir folder_{scratch_.filePath("größe 模型")};
    const QString model_ = folder_.filePath("mödel ü.json");

private slots:
    void initTestCase() {
        QVERIFY(folder_.mkpath("."));
        writeFile(model_.toStdString(),
                  R"([{"name": "a", "activation": "1.5 GiB", "forward": "2.5 ms", "extra": "1 GB"},
            {"name": "b", "activation": 1.25e9, "forward": 0.0015, "extra": "1.75 GB"},
            {"name": "c", "activation": "0.5 GiB", "forward": "1.5 GFLOP", "extra": "2.5 GB"}])");
        for (const QStringList& command : writers(model_, folder_)) {
            const Outcome outcome = run(command, {}, {"LC_ALL=C"});
            QVERIFY2(outcome.status == 0, qPrintable(command.first() + ": " + outcome.message));
        }
    }

    void readsBackFromNonAsciiPaths() {
        const auto peakOf = [&](const QStringList& arguments) {
            const Outcome outcome = run(QStringList{"analyze", "--json"} + arguments, {}, {"LC_ALL=C"});
            return outcome.json().at("peak_bytes").get<Bytes>();
        };
        const Bytes plain = peakOf({model_});
        QCOMPARE(peakOf({folder_.filePath("проект.tidemark")}), plain);
        QCOMPARE(peakOf({folder_.filePath("gráph.dot")}), plain);
        QVERIFY(peakOf({model_, "--plan", folder_.filePath("plän 計画.json")}) < plain);
    }

    void readOnlyFolderKeepsItsFiles() {
        const auto usual = QFile::permissions(folder_.path());
        const auto restore = qScopeGuard([&] { QFile::setPermissions(folder_.path(), usual); });
        QFile::setPermissions(folder_.path(), QFile::ReadOwner | QFile::ExeOwner);
        QCOMPARE(run({"analyze", model_}, obeyPermissions).status, 0);
        verifyNothingIsLost(obeyPermissions, "Permission denied");
    }

    void fullDiskKeepsTheOldFiles() {
        verifyNothingIsLost([] { cap(RLIMIT_FSIZE, 40); }, "cannot be written");
    }

    void outputThatIsLostIsAFailure() {
        if (!QFile::exists("/dev/full")) QSKIP("This system has no /dev/full");
        const Outcome outcome = run({"analyze", model_}, [] {
            if (std::freopen("/dev/full", "w", stdout) == nullptr) _exit(99);
        });
        QCOMPARE(outcome.status, 1);
        QVERIFY2(outcome.message.contains("No space left"), qPrintable(outcome.message));
    }

    void closedPipeEndsQuietlyWithTheFileWritten() {
        const QString plan = scratch_.filePath("piped.json");
        const Outcome outcome = run({"plan", folder_.filePath("gráph.dot"), "--budget", "90%", "-o", plan}, [] {
            int ends[2];
            if (pipe(ends) != 0 || close(ends[0]) != 0 || dup2(ends[1], STDOUT_FILENO) < 0) _exit(99);
        });
        QCOMPARE(outcome.status, 141);
        QCOMPARE(outcome.message, "");
        QVERIFY(parseJson(contentOf(plan)).at("format") == "tidemark-plan");
    }

    void decimalCommaChangesNothing() {
        if (QProcess::execute("localedef", {"-i", "de_DE", "-f", "UTF-8", scratch_.filePath("de_DE.UTF-8")}) != 0)
            QSKIP("The German locale cannot be built here; Debian has it in the package 'locales'");
        const QStringList german{"LOCPATH=" + scratch_.path(), "LC_ALL=de_DE.UTF-8"};
        QList<QStringList> commands = writers(model_, folder_);
        if (hasWindow())
            commands.push_back(
                {"render", model_, "--view", "timeline", "--budget", "92.5%", "-o", folder_.filePath("t.svg")});
        for (const QStringList& command : commands) {
            const QString output = run(command, {}, {"LC_ALL=C.UTF-8"}).output;
            const std::string file = contentOf(command.last());
            const Outcome outcome = run(command, {}, german);
            QCOMPARE(outcome.status, 0);
            QCOMPARE(outcome.output, output);
            QVERIFY2(contentOf(command.last()) == file, qPrintable(command.last()));
        }
    }

    void limitsHoldUnderCapsOnMemoryAndTime() {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
        QSKIP("A sanitizer needs more address space than the cap");
#endif
        const auto caps = [] {
            cap(RLIMIT_AS, 256 << 20);
            cap(RLIMIT_CPU, 5);
        };
        const QString file = scratch_.filePath("large.json");
        const auto verifyOutcome = [&](int status, const QString& words) {
            const Outcome outcome = run({"analyze", file}, caps);
            QVERIFY2(outcome.status == status && outcome.message.contains(words), qPrintable(outcome.message));
        };
        writeFile(file.toStdString(), std::string(2'000'000, '['));
        verifyOutcome(2, "nested more than 200");
        std::filesystem::resize_file(file.toStdString(), Bytes{300} << 20);
        verifyOutcome(2, "larger than the limit");
        writeFile(file.toStdString(), R"([{"name": "a", "shape": [4194304, 4194304, 4194304]}])");
        verifyOutcome(2, "large.json");
        std::string layers = "[";
        for (int layer = 0; layer < 400'000; ++layer)
            layers += fmt::format(R"({{"name":"a{}","activation":1}},)", layer);
        layers.back() = ']';
        writeFile(file.toStdString(), layers);
        verifyOutcome(1, "out of memory");
    }
};

TIDEMARK_SUITE(HardshipTest)

}  // namespace tidemark::test

#include "hardship_test.moc"
