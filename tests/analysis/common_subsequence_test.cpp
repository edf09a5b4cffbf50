#include "analysis/support/common_subsequence.h"

#include <QTest>
#include <random>

#include "tests/support/registry.h"

using namespace tidemark;

class CommonSubsequenceTest : public QObject {
    Q_OBJECT

    static int longestByTable(const std::vector<int>& a, const std::vector<int>& b) {
        std::vector table(a.size() + 1, std::vector<int>(b.size() + 1));
        for (std::size_t i = 0; i < a.size(); ++i)
            for (std::size_t j = 0; j < b.size(); ++j)
                table[i + 1][j + 1] = a[i] == b[j] ? table[i][j] + 1 : std::max(table[i][j + 1], table[i + 1][j]);
        return table.back().back();
    }

    static bool isCommon(const std::vector<IndexPair>& matches, const std::vector<int>& a, const std::vector<int>& b) {
        IndexPair before{-1, -1};
        for (const IndexPair match : matches) {
            if (match.a <= before.a || match.b <= before.b || a.at(match.a) != b.at(match.b)) return false;
            before = match;
        }
        return true;
    }

private slots:
    void isAsLongAsTheTableSays() {
        std::mt19937 random(1);
        for (int round = 0; round < 2000; ++round) {
            std::vector<int> a(random() % 30);
            std::vector<int> b(random() % 30);
            for (auto* sequence : {&a, &b})
                for (int& item : *sequence) item = static_cast<int>(random() % (2 + round % 6));
            const auto matches = commonSubsequence(a, b);
            QVERIFY(isCommon(matches, a, b));
            QCOMPARE(std::ssize(matches), longestByTable(a, b));
        }
    }

    void goesOnPastManyDifferences() {
        std::vector<int> a;
        std::vector<int> b;
        for (int item = 0; item < 20000; ++item) {
            a.push_back(item);
            b.push_back(item);
            if (item % 3 == 0) b.push_back(-1);
        }
        const auto matches = commonSubsequence(a, b);
        QVERIFY(isCommon(matches, a, b));
        QCOMPARE(matches.size(), a.size());
    }
};

TIDEMARK_SUITE(CommonSubsequenceTest)
#include "common_subsequence_test.moc"
