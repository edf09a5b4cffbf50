#include <QRegularExpression>
#include <QTest>

#include "tests/support/command.h"
#include "tests/support/registry.h"

namespace tidemark::test {

/// The man page and the completions, against what `--help` says.
class UsageTest : public QObject {
    Q_OBJECT

    static QStringList found(const QString& text, const QString& pattern) {
        QStringList words;
        for (const auto& match : QRegularExpression(pattern, QRegularExpression::MultilineOption).globalMatch(text))
            words.push_back(match.captured(1));
        return words;
    }

    /// What bash offers for the last of these words.
    static QStringList offered(const QStringList& words) {
        const QString script = runCommand({"--generate", "bash"}).output +
                               "COMP_WORDS=(\"$0\" \"$@\") COMP_CWORD=$#\n"
                               "_tidemark tidemark \"${COMP_WORDS[$#]}\" \"${COMP_WORDS[$# - 1]}\"\n"
                               "echo \"${COMPREPLY[@]}\"";
        return runProgram("bash", QStringList{"-c", script, "tidemark"} + words).output.trimmed().split(' ');
    }

private slots:
    void everyOptionIsEverywhere() {
        const QString man = runCommand({"--generate", "man"}).output.remove('\\');
        const QString zsh = runCommand({"--generate", "zsh"}).output;
        const QString fish = runCommand({"--generate", "fish"}).output;
        const QStringList commands =
            found(runCommand({"--help"}).output.section("subcommands:", 1, 1, QString::SectionCaseInsensitiveSeps),
                  "^  ([a-z]+)  ");
        QVERIFY(commands.contains("analyze") && commands.contains("diff"));
        for (const QString& command : commands) {
            QVERIFY(offered({""}).contains(command) && man.contains(".SS tidemark " + command));
            const QStringList inBash = offered({command, "--"});
            const QStringList options = found(runCommand({command, "--help"}).output, "^ +(?:-[a-z], *)?--([a-z-]+)");
            QVERIFY(options.contains("device"));
            for (const QString& option : options) {
                QVERIFY2(inBash.contains("--" + option) && zsh.contains("--" + option + "[") &&
                             fish.contains("-l " + option + " ") && (man.contains("--" + option) || option == "help"),
                         qPrintable(command + " " + option));
            }
        }
    }

    void valuesAreOffered() {
        QCOMPARE(offered({"plan", "--mode", ""}), (QStringList{"train", "inference"}));
        QCOMPARE(offered({"plan", "--strategy", "rev"}), QStringList{"revolve"});
        QCOMPARE(offered({"render", "--view", "crit"}), QStringList{"critical-path"});
        QVERIFY(offered({"analyze", "--device", "h"}).contains("h200"));
    }
};

TIDEMARK_SUITE(UsageTest)

}  // namespace tidemark::test

#include "usage_test.moc"
