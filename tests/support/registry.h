#pragma once

#include <QObject>
#include <functional>
#include <memory>

namespace tidemark::test {

bool registerSuite(std::function<std::unique_ptr<QObject>()> make);

/// Runs every suite in the executable, or only the one whose class name is the first argument.
int runSuites(int argc, char** argv);

}  // namespace tidemark::test

#define TIDEMARK_SUITE(Suite) \
    static const bool registered##Suite = tidemark::test::registerSuite([] { return std::make_unique<Suite>(); });
