#include "analysis/support/common_subsequence.h"

#include <algorithm>

namespace tidemark {
namespace {

constexpr int maxEditsAtOnce = 2048;

/// Myers's search. `reach[d][i]` is how far into `a` a path gets that has left out d items, i of them from `a`.
class EditSearch {
public:
    EditSearch(std::span<const int> a, std::span<const int> b) : a_(a), b_(b) {}

    /// Appends the matches of the path that gets furthest, and returns where it ends.
    IndexPair run(IndexPair origin, std::vector<IndexPair>& matches) {
        int edits = 0;
        int best = extend(edits);
        while (edits < maxEditsAtOnce && progress(edits, best) < a_.size() + b_.size()) best = extend(++edits);

        const IndexPair end{reach_[edits][best], inB(reach_[edits][best], edits, best)};
        const auto first = matches.size();
        for (int d = edits, i = best; d >= 0; --d) {
            const Entry entry = enter(d, i);
            for (int x = reach_[d][i] - 1; x >= entry.x; --x)
                matches.push_back({origin.a + x, origin.b + inB(x, d, i)});
            i = entry.from;
        }
        std::reverse(matches.begin() + first, matches.end());
        return {origin.a + end.a, origin.b + end.b};
    }

private:
    struct Entry {
        int x = -1;  ///< Negative where no path leads.
        int from = 0;
    };

    static int inB(int x, int d, int i) { return x + d - 2 * i; }
    int progress(int d, int i) const { return reach_[d][i] < 0 ? -1 : reach_[d][i] + inB(reach_[d][i], d, i); }

    Entry enter(int d, int i) const {
        if (d == 0) return {0, 0};
        const auto& before = reach_[d - 1];
        Entry entry;
        if (i < d && before[i] >= 0 && inB(before[i], d, i) <= b_.size()) entry = {before[i], i};
        if (i > 0 && before[i - 1] >= std::max(entry.x, 0) && before[i - 1] < a_.size())
            entry = {before[i - 1] + 1, i - 1};
        return entry;
    }

    /// Adds the row for `d` edits, and returns its path that gets furthest.
    int extend(int d) {
        reach_.emplace_back(d + 1);
        int best = 0;
        for (int i = 0; i <= d; ++i) {
            int x = enter(d, i).x;
            while (x >= 0 && x < a_.size() && inB(x, d, i) < b_.size() && a_[x] == b_[inB(x, d, i)]) ++x;
            reach_[d][i] = x;
            if (progress(d, i) > progress(d, best)) best = i;
        }
        return best;
    }

    std::span<const int> a_, b_;
    std::vector<std::vector<int>> reach_;
};

}  // namespace

std::vector<IndexPair> commonSubsequence(std::span<const int> a, std::span<const int> b) {
    std::vector<IndexPair> matches;
    for (IndexPair at; at.a < a.size() && at.b < b.size();)
        at = EditSearch(a.subspan(at.a), b.subspan(at.b)).run(at, matches);
    return matches;
}

}  // namespace tidemark
