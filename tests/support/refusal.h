#pragma once

#include <QTest>

#include "analysis/support/error.h"

namespace tidemark::test {

/// The message with which `work` refuses its input; empty if it does not.
template <class Work>
QString refusalOf(Work work) {
    try {
        work();
    } catch (const InputError& error) {
        return error.what();
    }
    return {};
}

}  // namespace tidemark::test

#define VERIFY_REFUSED(expression, words)                                             \
    do {                                                                              \
        const QString refusal = tidemark::test::refusalOf([&] { expression; });       \
        QVERIFY2(refusal.contains(words), qPrintable("the refusal was: " + refusal)); \
    } while (false)
