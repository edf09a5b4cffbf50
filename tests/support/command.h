#pragma once

#include <QProcess>

#include "src/io/json.h"

namespace tidemark::test {

struct Outcome {
    int status;  ///< -1 for a crash or a hang.
    QString output;
    QString message;

    Json json() const { return parseJson(output.toStdString()); }
};

/// `prepare` runs in the child, before the program does.
inline Outcome runProgram(const QString& program, const QStringList& arguments,
                          const std::function<void()>& prepare = {}) {
    QProcess process;
    process.setChildProcessModifier(prepare);
    process.start(program, arguments);
    const bool ended = process.waitForFinished(300'000) && process.exitStatus() == QProcess::NormalExit;
    return {ended ? process.exitCode() : -1, process.readAllStandardOutput(), process.readAllStandardError()};
}

inline Outcome runCommand(const QStringList& arguments) {
    return runProgram(TIDEMARK_BIN_DIR "/tidemark", arguments);
}

}  // namespace tidemark::test
